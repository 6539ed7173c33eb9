import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { attempt, optional, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import type { RentalRef } from "../../core/rental/locate";
import { drain } from "../../core/stopping/drain";
import { stopRental } from "../../core/stopping/stop";
import { decideStop, type Occasion, type OtherHolder, type Verdict } from "../../rules/stop";
import type { Run } from "../run";

export interface StopRequest extends RentalRef {
  /** Of the entry that asks, if one does. */
  token?: string;
  workerId?: string | null;
  drainSeconds?: number;
  report: Reporter;
  /** Gathers the facts that are particular to the occasion. It is called again before each DELETE. */
  occasion(): Promise<Occasion>;
}

export type Outcome =
  | Exclude<Verdict, { action: "stop" }>
  /** The rental as Pendra last described it, or undefined if Pendra has forgotten it. */
  | { action: "stop"; rental: Rental | undefined };

class CalledOff extends PendraError {
  constructor(readonly verdict: Exclude<Verdict, { action: "stop" }>) {
    super("The stop was called off.");
  }
}

/** The only way in which the lifecycle stops a GPU. A drain can take an hour, so the evidence is read again after it. */
export async function stopIfAllowed(run: Run, request: StopRequest): Promise<Outcome> {
  const { connection, signal } = run;
  const { id, drainSeconds = 0, report } = request;
  const requireVerdict = async (): Promise<void> => {
    const verdict = await decide(run, request);
    if (verdict.action !== "stop") throw new CalledOff(verdict);
  };
  const stop = async (): Promise<Rental | undefined> => {
    // An exported state doesn't show a worker's id that is secret.
    const workerId =
      drainSeconds > 0 &&
      (request.workerId ?? (await optional(connection.client.callOnce(endpoints.rental(id))))?.workerId);
    if (workerId) {
      await requireVerdict();
      await drain(connection, workerId, drainSeconds * SECOND, { report, signal });
    }
    report.progress("stopping");
    return stopRental(connection, request, requireVerdict);
  };

  const result = await attempt(stop());
  if (result instanceof CalledOff) return result.verdict;
  if (result instanceof PendraError) throw result;
  run.stopped.add(id);
  return { action: "stop", rental: result };
}

async function decide(run: Run, { id, token, occasion: gather }: StopRequest): Promise<Verdict> {
  const occasion = await gather();
  const stored = occasion.occasion === "unrecorded" ? [] : await run.stack.rentals();
  const engineIsAlive = await run.engine.isAlive();
  // Of several entries for which one rental has expired, the last stops it.
  const expired = occasion.occasion === "expiry" ? run.entries.all().filter((gpu) => gpu.expired) : [];
  const ignored = [token, ...expired.map(({ previous }) => previous?.token)];
  const others = stored.filter((entry) => entry.id === id && !ignored.includes(entry.state.token));
  const otherHolder = (): OtherHolder | undefined =>
    run.entries.otherHolder(id, ignored) ??
    (others.some(({ state }) => !run.entries.hasReleased(state.token ?? "")) ? "in the state" : undefined);

  const verdict = decideStop({ ...occasion, engineIsAlive, otherHolder: otherHolder() });
  if (verdict.action !== "release" || occasion.occasion !== "delete" || !token) return verdict;
  // Saying so before looking again means that two processes can't each leave the rental to the other.
  run.entries.release(token);
  return decideStop({ ...occasion, engineIsAlive, otherHolder: otherHolder() });
}
