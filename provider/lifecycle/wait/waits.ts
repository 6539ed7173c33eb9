import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { parseDuration } from "../../base/duration";
import { attempt, PendraError, type Result, unlessFailed } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { sentences } from "../../base/text";
import type { Declaration } from "../../component/declaration";
import { rentalUrnOf } from "../../component/names";
import { billingOf, type Failure, failureOf, RentalError } from "../../core/rental/failures";
import { hasStarted, howToStop, isStopped } from "../../core/rental/status";
import { NotReadyError, type Ready, Wait, type WaitRequest } from "../../core/serving/wait";
import type { Occasion } from "../../rules/stop";
import type { CurrentRental } from "../journal";
import type { Run, Watched } from "../run";
import { stopIfAllowed, type Stopper } from "../stopping/stop";

// Each wait starts once, at the 202 or when resuming, and whoever needs it joins it.

export type Waiter = Stopper & Pick<Run, "queue" | "waits">;

const RENT_ANOTHER = 'Run `pulumi up` to rent another (with whenStopped "keep", change generation first).';

/** Starts a wait in the background, so that a bad boot is stopped before the engine gets round to it. */
export function startWait(run: Waiter, gpu: CurrentRental, accepted?: Rental): Watched {
  const { journal, log } = run;
  const report: Reporter = {
    progress: (text) => log.at(watched.row).progress((watched.lastProgress = text)),
    info: (text) => log.info(watched.row, text),
    warn: (text) => log.warn(watched.row, text),
  };
  const request = { ...gpu, accepted, timeoutMs: timeoutOf(journal.pageOf(gpu.rentalUrn)?.declaration) };
  const ready = Promise.resolve().then(() => wait(run, request, report));
  const watched: Watched = { request, ready, row: gpu.rentalUrn };
  journal.waited(gpu.rentalUrn, "waiting");
  ready.catch(() => journal.failed(gpu.rentalUrn));
  run.waits.set(gpu.id, watched);
  return watched;
}

/** Waits for a GPU. Given its wait's URN, it shows the progress in that row from now on. */
export function joinWait(run: Waiter, gpu: CurrentRental, urn?: string): Promise<Ready> {
  const watched = run.waits.get(gpu.id) ?? startWait(run, gpu);
  if (!urn) return watched.ready;
  watched.request.timeoutMs = timeoutOf(run.journal.waitOf(rentalUrnOf(urn))) ?? watched.request.timeoutMs;
  watched.row = urn;
  if (watched.lastProgress) run.log.at(urn).progress(watched.lastProgress);
  return watched.ready;
}

function timeoutOf(declaration: Declaration | undefined): number | undefined {
  // Zero is how Pulumi says "no timeout".
  return parseDuration(declaration?.options?.createTimeout ?? "0") || undefined;
}

async function wait(run: Waiter, gpu: CurrentRental & WaitRequest, report: Reporter): Promise<Ready> {
  const result = await attempt(new Wait(run.connection, gpu, { report, signal: run.signal }).untilReady());
  if (result instanceof NotReadyError) {
    // The engine may not hear of this for a long time, if it is busy with other waits.
    run.queue.close(`Another GPU failed. ${result.message}`);
    const { problem, ...rest } = await rollBack(run, gpu, result);
    throw new RentalError({ ...rest, problem: sentences(result.message, problem), rentalId: gpu.id });
  }
  if (result instanceof PendraError) {
    const advice =
      "It is in the stack's state: `pulumi up` goes on waiting for it, and `pulumi destroy` stops it.";
    const problem = `The wait was cut short. ${result.message}`;
    throw new RentalError({ problem, rentalId: gpu.id, billing: "unknown", advice });
  }
  run.journal.waited(gpu.rentalUrn, "ready");
  report.info(`Ready: ${run.log.describe(gpu, result.rental)}`);
  return result;
}

/** Stops a rental whose wait has failed, unless it may be serving someone. Returns what became of it. */
async function rollBack(
  run: Stopper,
  gpu: CurrentRental & WaitRequest,
  { breaksLimit }: NotReadyError,
): Promise<Failure> {
  const rentedByThisRun = gpu.accepted !== undefined;
  const look = (): Promise<Result<Rental>> => attempt(run.connection.call(endpoints.rental(gpu.id)));
  const occasion = async (): Promise<Occasion> => {
    // The wait also runs over GPUs that have been up for weeks.
    const rental = rentedByThisRun ? undefined : unlessFailed(await look());
    return {
      kind: "failed wait",
      adopted: gpu.adopted,
      rentedByThisRun,
      hasStarted: rental && hasStarted(rental),
      breaksLimit,
    };
  };
  const outcome = await attempt(
    stopIfAllowed(run, { ...gpu, drainSeconds: 0, urn: gpu.rentalUrn }, occasion),
  );
  if (outcome instanceof PendraError) return failureOf(outcome);
  if (outcome.action === "stop") return { problem: "It was stopped.", advice: RENT_ANOTHER };

  const rental = await look();
  if (!(rental instanceof PendraError) && isStopped(rental))
    return { problem: "", billing: "no", advice: RENT_ANOTHER };
  const problem = "It was left as it is, in the stack's state, since it may be serving.";
  const advice = `Change generation to replace it, or run \`pulumi destroy\`. ${howToStop(gpu.id)}`;
  return { problem, billing: billingOf(rental), advice };
}
