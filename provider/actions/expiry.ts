import * as endpoints from "../api/endpoints";
import type { Rental } from "../api/schemas/compute";
import { parseTime } from "../base/clock";
import { attempt, PendraError } from "../base/errors";
import type { Connection } from "../core/connection";
import { hasEnded } from "../core/rental/status";

/** In milliseconds. */
export interface Expiry {
  expireAfter?: number;
  expireWhenIdle?: number;
}

export type ExpiryCheck =
  | { isExpired: true; why: string }
  /** With a doubt, it may be idle, but that couldn't be shown. */
  | { isExpired: false; doubt?: string };

export function hasExpiry({ expireAfter, expireWhenIdle }: Expiry): boolean {
  return expireAfter !== undefined || expireWhenIdle !== undefined;
}

/** When `expireAfter` runs out, in ISO 8601. The time counts from when billing began. */
export function expiresAt(startedAt: string | null | undefined, { expireAfter }: Expiry): string | undefined {
  const time = parseTime(startedAt) + (expireAfter ?? NaN);
  return Number.isNaN(time) ? undefined : new Date(time).toISOString().replace(".000", "");
}

/** Goes by Pendra's clock, at the earliest that it can read. For one that has stopped, it goes by its age then. */
export async function checkExpiry(
  connection: Connection,
  rental: Rental,
  expiry: Expiry,
): Promise<ExpiryCheck> {
  const { client } = connection;
  const now = parseTime(rental.stoppedAt) || client.serverNow();
  const ageMs = now - parseTime(rental.startedAt);
  if (ageMs >= (expiry.expireAfter ?? Infinity))
    return { isExpired: true, why: "its expireAfter has run out" };
  const { expireWhenIdle: idleMs = Infinity } = expiry;
  if (!(ageMs >= idleMs) || rental.modelDownload) return { isExpired: false };

  const lastUse = hasEnded(rental) ? undefined : await lastUsed(connection, rental);
  if (lastUse instanceof PendraError) return { isExpired: false, doubt: lastUse.message };
  return lastUse === undefined || now - lastUse >= idleMs
    ? { isExpired: true, why: "it has had no request for as long as expireWhenIdle" }
    : { isExpired: false };
}

/** When the worker last had a request: Infinity while one is in flight, and undefined if it has had none. */
async function lastUsed(
  { client, inflight }: Connection,
  { workerId }: Rental,
): Promise<number | undefined | PendraError> {
  if (!workerId) return new PendraError("Pendra doesn't give its worker's id.");
  // In this order, a request that ends between the two reads is seen in the second.
  const running = await inflight.readWithRetries(0);
  if (running instanceof PendraError) return running;
  if (running.some((request) => (request.workerId ?? workerId) === workerId)) return Infinity;

  const log = await attempt(client.call(endpoints.usageLogs({ limit: 1, offset: 0 }, workerId)));
  if (log instanceof PendraError) return log;
  if (!log[0]) return undefined;
  const finishedAt = parseTime(log[0].createdAt);
  // The log's times may be rounded down to a second.
  return Number.isNaN(finishedAt)
    ? new PendraError("The time of its last request can't be read.")
    : finishedAt + 1000;
}
