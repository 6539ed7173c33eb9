import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient, requestedPauseMs } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/async";
import { backoffMs, MINUTE, SECOND } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Caller } from "../../base/reporter";
import type { Connection } from "../connection";
import { billingOf, failureOf, RentalError } from "./failures";
import { locate, type RentalRef } from "./locate";
import { howToStop, isStopped } from "./status";

const MOST_ATTEMPTS = 5;
/** For a rental that Pendra has agreed to stop, or when Pendra asks us to slow down. */
const PATIENCE_MS = 2 * MINUTE;

/** Stops a rental, and returns only once it is gone: as Pendra last described it, or undefined if forgotten. */
export async function stopRental(
  connection: Connection,
  known: RentalRef,
  /** Throws to call the stop off. */
  beforeEachAttempt?: () => Promise<void>,
): Promise<Rental | undefined> {
  const { clock } = connection;
  const giveUpAt = clock.now() + PATIENCE_MS;

  for (let attempts = 1; ; attempts++) {
    await beforeEachAttempt?.();
    const reply = await attempt(connection.callOnce(endpoints.stop(known.id)));
    if (!(reply instanceof PendraError) && isStopped(reply)) return reply;

    // A DELETE may have worked despite its answer, and what a second one answers isn't documented.
    const current = await attempt(locate(connection, known));
    if (current === undefined || (!(current instanceof PendraError) && isStopped(current))) return current;

    const isHopeless =
      hasStatus(reply, 401, 403) || (current instanceof PendraError && !isTransient(current));
    const isWaiting = !(reply instanceof PendraError) || hasStatus(reply, 429);
    const waitMs = requestedPauseMs(reply) + backoffMs(clock, attempts);
    if (isHopeless || (!isWaiting && attempts >= MOST_ATTEMPTS) || clock.now() + waitMs > giveUpAt) {
      const problem = `The GPU couldn't be stopped. ${explain(reply, current)}`;
      throw new RentalError({
        problem,
        rentalId: known.id,
        billing: billingOf(current),
        advice: howToStop(known.id),
      });
    }
    await clock.sleep(waitMs);
  }
}

function explain(reply: Rental | PendraError, current: Rental | PendraError): string {
  if (hasStatus(reply, 404) && current instanceof PendraError) return failureOf(current).problem;
  if (reply instanceof PendraError) return reply.message;
  return `Pendra accepted the request, but its status is "${reply.status}".`;
}

export const DEFAULT_DRAIN_SECONDS = 60;

const POLL_MS = 0.5 * SECOND;
const MOST_FAILED_POLLS = 3;

/** Waits for a worker's requests to finish. Only the signal makes it fail: a GPU that can't be drained must still be stopped. */
export async function drain(
  { clock, inflight }: Connection,
  workerId: string,
  limitMs: number,
  { report, signal }: Caller,
): Promise<void> {
  const giveUpAt = clock.now() + limitMs;
  for (let failures = 0; ;) {
    const requests = await inflight.read(POLL_MS);
    if (requests instanceof PendraError) {
      if (!isTransient(requests) || ++failures >= MOST_FAILED_POLLS || clock.now() >= giveUpAt) {
        // A key with only the rental permission is a supported set-up, and no cause for a warning.
        if (!hasStatus(requests, 401, 403)) report.warn(`Stopping without a drain. ${requests.message}`);
        return;
      }
    } else {
      const count = requests.filter((request) => request.workerId === workerId).length;
      if (count === 0) return;
      if (clock.now() >= giveUpAt)
        return report.warn(`drainSeconds ran out, with requests still in flight: ${count}.`);
      report.progress(`draining: ${count} in flight`);
    }
    await abortable(clock.sleep(Math.min(POLL_MS, giveUpAt - clock.now())), signal);
  }
}
