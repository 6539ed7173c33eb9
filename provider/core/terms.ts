/** What a rental must keep to, before it is made and after. */
export interface Limits {
  maxPricePerHourGbp?: number;
  /** Dotted paths in the audit record, each with its allowed values. */
  requirePlacement?: Record<string, (string | number | boolean)[]>;
}

/** What the user asks to rent. */
export interface Terms extends Limits {
  tierId: string;
  /** In order of preference. Left out, any GPU that fits. */
  gpuModelId?: string[];
  models: string[];
}

/** In milliseconds. */
export interface Expiry {
  expireAfter?: number;
  expireWhenIdle?: number;
}

export function hasExpiry({ expireAfter, expireWhenIdle }: Expiry): boolean {
  return expireAfter !== undefined || expireWhenIdle !== undefined;
}
