import type { Rental } from "../api/schemas/compute";
import { parseTime } from "../base/clock";
import type { Expiry } from "../core/terms";

export interface ExpiryCheck {
  isExpired: boolean;
  /** Why it has expired. For one that hasn't, why it couldn't be shown to be idle, if it may be. */
  why?: string;
}

/** When `expireAfter` runs out, in ISO 8601. The time counts from when billing began. */
export function expiresAt(startedAt: string | null | undefined, { expireAfter }: Expiry): string | undefined {
  const time = parseTime(startedAt) + (expireAfter ?? NaN);
  return Number.isNaN(time) ? undefined : new Date(time).toISOString().replace(".000", "");
}

/**
 * When a rental expires if no request comes first, or NaN before it has started. It is idle from the latest of its
 * start and these times, which are when it became ready and when it was last used.
 */
export function expiryTime(
  rental: Rental,
  { expireAfter = Infinity, expireWhenIdle = Infinity }: Expiry,
  ...activeAt: number[]
): number {
  const startedAt = parseTime(rental.startedAt);
  const idleSince = Math.max(startedAt, ...activeAt.filter((time) => !Number.isNaN(time)));
  return Math.min(startedAt + expireAfter, idleSince + expireWhenIdle);
}
