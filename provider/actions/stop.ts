import * as endpoints from "../api/endpoints";
import type { Rental } from "../api/schemas/compute";
import { SECOND } from "../base/clock";
import { optional, PendraError } from "../base/errors";
import type { Caller } from "../base/reporter";
import type { Connection } from "../core/connection";
import type { RentalRef } from "../core/rental/locate";
import { DEFAULT_DRAIN_SECONDS, drain, stopRental } from "../core/rental/stop";
import type { Verdict } from "../rules/stop";

export interface StopRequest extends RentalRef, Caller {
  workerId?: string | null;
  drainSeconds?: number;
}

export type Outcome =
  | Exclude<Verdict, { action: "stop" }>
  /** The rental as Pendra last described it, or undefined if Pendra has forgotten it. */
  | { action: "stop"; rental: Rental | undefined };

class CalledOff extends PendraError {
  constructor(readonly outcome: Outcome) {
    super("The stop was called off.");
  }
}

/**
 * The one way in which the provider, `reap` and `recover` stop a GPU. A drain can take an hour, so `judge` is asked
 * before it, and again before each DELETE.
 */
export async function drainAndStop(
  connection: Connection,
  request: StopRequest,
  judge: () => Promise<Verdict>,
): Promise<Outcome> {
  const { id, drainSeconds = DEFAULT_DRAIN_SECONDS, report } = request;
  const requireVerdict = async (): Promise<void> => {
    const verdict = await judge();
    if (verdict.action !== "stop") throw new CalledOff(verdict);
  };
  try {
    // An exported state doesn't show a worker's id that is secret.
    const workerId =
      drainSeconds > 0 &&
      (request.workerId ?? (await optional(connection.callOnce(endpoints.rental(id))))?.workerId);
    if (workerId) {
      await requireVerdict();
      await drain(connection, workerId, drainSeconds * SECOND, request);
    }
    report.progress("stopping");
    return { action: "stop", rental: await stopRental(connection, request, requireVerdict) };
  } catch (error) {
    if (error instanceof CalledOff) return error.outcome;
    throw error;
  }
}
