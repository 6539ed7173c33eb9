import * as endpoints from "../api/endpoints";
import type { Rental } from "../api/schemas/compute";
import { mayBeLess, parseTime, SECOND } from "../base/clock";
import { attempt, PendraError } from "../base/errors";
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
  const now = parseTime(rental.stoppedAt) || connection.client.serverNow();
  if (now >= expiryTime(rental, { expireAfter: expiry.expireAfter }))
    return { isExpired: true, why: "its expireAfter has run out" };
  const recordedAsReady = parseTime(entry?.state.readyAt);
  if (rental.modelDownload || mayBeLess(now, expiryTime(rental, expiry, recordedAsReady)))
    return { isExpired: false };

  const lastUse = hasEnded(rental) ? -Infinity : await lastUsed(connection, rental);
  if (lastUse instanceof PendraError) return { isExpired: false, doubt: lastUse.message };
  const readyAt = entry?.hasWait ? recordedAsReady : await installedAt(connection, rental);
  return now >= expiryTime(rental, expiry, readyAt, lastUse)
    ? { isExpired: true, why: "it has had no request for as long as expireWhenIdle" }
    : { isExpired: false };
}

/** For a GPU that no run has seen become ready, only its worker's events can tell when that was. */
async function installedAt(connection: Connection, rental: Rental): Promise<number> {
  return parseTime(
    (await eventsOf(connection, rental)).find(({ eventType }) => /install/i.test(eventType ?? ""))?.createdAt,
  );
}

/** When the worker last had a request: Infinity while one is queued or running, and -Infinity if it has had none. */
async function lastUsed(
  { client, inflight, workers }: Connection,
  rental: Rental,
): Promise<number | PendraError> {
  const { workerId } = rental;
  if (!workerId) return new PendraError("Pendra doesn't give its worker's id.");
  // In this order, a request that moves on between two reads is seen in the second.
  if (workerIn(await workers.read(SECOND), rental)?.queueDepth) return Infinity;
  const running = await inflight.readWithRetries(0);
  if (running instanceof PendraError) return running;
  if (running.some((request) => (request.workerId ?? workerId) === workerId)) return Infinity;

  const log = await attempt(client.call(endpoints.usageLogs({ limit: 1, offset: 0 }, workerId)));
  if (log instanceof PendraError) return log;
  if (!log[0]) return -Infinity;
  const finishedAt = parseTime(log[0].createdAt);
  // The log's times may be rounded down to a second.
  return Number.isNaN(finishedAt)
    ? new PendraError("The time of its last request can't be read.")
    : finishedAt + 1000;
}
