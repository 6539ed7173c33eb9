import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { backoffMs, MINUTE } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Connection } from "../connection";
import { billingOf, problemOf, RentalError } from "../rental/failures";
import { locate, type RentalRef } from "../rental/locate";
import { howToStop, isStopped } from "../rental/status";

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
  const { client, clock } = connection;
  const giveUpAt = clock.now() + PATIENCE_MS;

  for (let attempts = 1; ; attempts++) {
    await beforeEachAttempt?.();
    const reply = await attempt(client.callOnce(endpoints.stop(known.id)));
    if (!(reply instanceof PendraError) && isStopped(reply)) return reply;

    // A DELETE may have worked despite its answer, and what a second one answers isn't documented.
    const current = await attempt(locate(connection, known));
    if (current === undefined || (!(current instanceof PendraError) && isStopped(current))) return current;

    const isHopeless =
      hasStatus(reply, 401, 403) || (current instanceof PendraError && !isTransient(current));
    const isWaiting = !(reply instanceof PendraError) || hasStatus(reply, 429);
    const waitMs = (hasStatus(reply, 429) ? (reply.retryAfterMs ?? 0) : 0) + backoffMs(clock, attempts);
    if (isHopeless || (!isWaiting && attempts >= MOST_ATTEMPTS) || clock.now() + waitMs > giveUpAt) {
      throw new RentalError({
        problem: `The GPU couldn't be stopped. ${explain(reply, current)}`,
        rentalId: known.id,
        billing: billingOf(current),
        advice: howToStop(known.id),
      });
    }
    await clock.sleep(waitMs);
  }
}

function explain(reply: Rental | PendraError, current: Rental | PendraError): string {
  if (hasStatus(reply, 404) && current instanceof PendraError) return problemOf(current);
  return reply instanceof PendraError
    ? reply.message
    : `Pendra accepted the request, but its status is "${reply.status}".`;
}
