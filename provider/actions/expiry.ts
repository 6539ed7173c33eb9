import * as endpoints from "../api/endpoints";
import type { Rental } from "../api/schemas/compute";
import { mayBeLess, parseTime, SECOND } from "../base/clock";
import { attempt, orThrow, PendraError } from "../base/errors";
import type { Connection } from "../core/connection";
import { hasEnded } from "../core/rental/status";
import { workerIn } from "../core/serving/condition";
import { eventsOf } from "../core/serving/health";
import type { Expiry } from "../core/terms";
import { type ExpiryCheck, expiryTime } from "../rules/expiry";
import type { RentalEntry } from "../state/entries";

/** Goes by Pendra's clock, at the earliest that it can read. For one that has stopped, it goes by its age then. */
export async function checkExpiry(
  connection: Connection,
  rental: Rental,
  expiry: Expiry,
  entry: RentalEntry | undefined,
): Promise<ExpiryCheck> {
  const now = parseTime(rental.stoppedAt) || connection.serverNow();
  if (now >= expiryTime(rental, { expireAfter: expiry.expireAfter }))
    return { isExpired: true, why: "its expireAfter has run out" };
  const recordedAsReady = parseTime(entry?.state.readyAt);
  if (rental.modelDownload || mayBeLess(now, expiryTime(rental, expiry, recordedAsReady)))
    return { isExpired: false };

  const lastUse = hasEnded(rental) ? -Infinity : await attempt(lastUsed(connection, rental));
  if (lastUse instanceof PendraError) return { isExpired: false, why: lastUse.message };
  const readyAt = entry?.hasWait ? recordedAsReady : await installedAt(connection, rental);
  return now >= expiryTime(rental, expiry, readyAt, lastUse)
    ? { isExpired: true, why: "it has had no request for as long as expireWhenIdle" }
    : { isExpired: false };
}

/** For a GPU that no run has seen become ready, only its worker's events can tell when that was. */
async function installedAt(connection: Connection, rental: Rental): Promise<number> {
  const events = await eventsOf(connection, rental);
  return parseTime(events.find(({ eventType }) => /install/i.test(eventType ?? ""))?.createdAt);
}

/** When the worker last had a request: Infinity while one is queued or running, and -Infinity if it has had none. */
async function lastUsed(connection: Connection, rental: Rental): Promise<number> {
  const { workerId } = rental;
  if (!workerId) throw new PendraError("Pendra doesn't give its worker's id.");
  // In this order, a request that moves on between two reads is seen in the second.
  if (workerIn(await connection.workers.read(SECOND), rental)?.queueDepth) return Infinity;
  const running = orThrow(await connection.inflight.readWithRetries(0));
  if (running.some((request) => (request.workerId ?? workerId) === workerId)) return Infinity;

  const [last] = await connection.call(endpoints.usageLogs({ limit: 1, offset: 0 }, workerId));
  // The log's times may be rounded down to a second.
  const finishedAt = last ? parseTime(last.createdAt) + SECOND : -Infinity;
  if (Number.isNaN(finishedAt)) throw new PendraError("The time of its last request can't be read.");
  return finishedAt;
}
