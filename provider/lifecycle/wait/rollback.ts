import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { billingOf, RentalError } from "../../core/rental/failures";
import { hasStarted, howToStop, isStopped } from "../../core/rental/status";
import type { NotReadyError } from "../../core/serving/wait";
import type { FailedWait } from "../../rules/stop";
import type { CurrentRental } from "../journal";
import { stopIfAllowed, type Stopper } from "../stopping/stop";

const RENT_ANOTHER = 'Run `pulumi up` to rent another (with whenStopped "keep", change generation first).';

/** Stops a rental whose wait has failed, unless it may be serving someone. Returns the error to report. */
export async function rollBack(
  run: Stopper,
  gpu: CurrentRental,
  failure: NotReadyError,
  { rentedByThisRun, report }: { rentedByThisRun: boolean; report: Reporter },
): Promise<RentalError> {
  const { id: rentalId, adopted } = gpu;
  const problem = failure.message;
  const look = (): Promise<Rental | PendraError> =>
    attempt(run.connection.client.call(endpoints.rental(rentalId)));
  const occasion = async (): Promise<FailedWait> => {
    // The wait also runs over GPUs that have been up for weeks.
    const rental = rentedByThisRun ? undefined : await look();
    const started = !rental || rental instanceof PendraError ? undefined : hasStarted(rental);
    return {
      kind: "failed wait",
      adopted,
      rentedByThisRun,
      hasStarted: started,
      breaksLimit: failure.breaksLimit,
    };
  };

  const outcome = await attempt(stopIfAllowed(run, { ...gpu, drainSeconds: 0, report }, occasion));
  if (outcome instanceof PendraError) {
    const stop =
      outcome instanceof RentalError
        ? outcome.failure
        : { problem: outcome.message, billing: "unknown" as const };
    return new RentalError({ ...stop, rentalId, problem: `${problem} ${stop.problem}` });
  }
  if (outcome.action === "stop")
    return new RentalError({
      problem: `${problem} It was stopped.`,
      rentalId,
      billing: "no",
      advice: RENT_ANOTHER,
    });

  const rental = await look();
  if (!(rental instanceof PendraError) && isStopped(rental))
    return new RentalError({ problem, rentalId, billing: "no", advice: RENT_ANOTHER });
  return new RentalError({
    problem: `${problem} It was left as it is, in the stack's state, since it may be serving.`,
    rentalId,
    billing: billingOf(rental),
    advice: `Change generation to replace it, or run \`pulumi destroy\`. ${howToStop(rentalId)}`,
  });
}
