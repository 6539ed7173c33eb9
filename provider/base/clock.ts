/** Time and randomness, injected so that rules can be tested in virtual time. */
export interface Clock {
  /** Milliseconds since 1970. Never goes backwards. */
  now(): number;
  sleep(ms: number): Promise<void>;
  /** From 0 up to, but not including, 1. */
  random(): number;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const systemClock: Clock = {
  now: () => performance.timeOrigin + performance.now(),
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  random: Math.random,
};

/** The wait before a retry: a quarter of a second, doubling to 8 s, with jitter. */
export function backoffMs(clock: Clock, failures: number): number {
  return Math.min(250 * 2 ** (failures - 1), 8 * SECOND) * (0.5 + clock.random() / 2);
}

/** A timestamp from the API in milliseconds, or NaN. One with no zone is UTC, not this machine's time. */
export function parseTime(text: string | null | undefined): number {
  if (!text) return NaN;
  return Date.parse(/:\d\d(\.\d+)?$/.test(text) && !/[+-]\d\d:\d\d$/.test(text) ? `${text}Z` : text);
}

/** In ISO 8601, to the second. */
export function isoTime(time: number = NaN): string | null {
  return Number.isFinite(time) ? new Date(time).toISOString().replace(/\.\d+/, "") : null;
}

// A time that can't be read is NaN, and so is any span from it. These two count that as a yes.
export const mayBeLess = (a: number, b: number): boolean => !(a >= b);
export const mayBeAtLeast = (a: number, b: number): boolean => !(a < b);
