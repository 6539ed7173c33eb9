import type { Placement, Rental } from "../../api/schemas/compute";
import { parseDuration } from "../../base/duration";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { RentalError } from "../../core/rental/failures";
import { describeRental } from "../../core/rental/summary";
import { NotReadyError, type Ready, type WaitRequest, waitUntilReady } from "../../core/serving/wait";
import { rollBack } from "./rollback";
import type { CurrentRental, Run } from "../run";

interface Watched {
  request: WaitRequest;
  ready: Promise<Ready>;
  /** The row that shows the boot's progress. */
  row: Reporter;
  lastProgress?: string;
}

/** The waits of one run. Each starts once, at the 202 or when resuming, and whoever needs it joins it. */
export class Waits {
  private readonly watched = new Map<string, Watched>();

  constructor(private readonly run: Run) {}

  /** Starts a wait in the background, so that a bad boot is stopped before the engine gets round to it. */
  start(gpu: CurrentRental, accepted?: Rental): Watched {
    const report: Reporter = {
      progress: (text) => watched.row.progress((watched.lastProgress = text)),
      info: (text) => watched.row.info(text),
      warn: (text) => watched.row.warn(text),
    };
    const request = { ...gpu, accepted, timeoutMs: this.timeoutOf(gpu.rentalUrn) };
    const watched: Watched = {
      request,
      ready: Promise.resolve().then(() => this.wait(gpu, request, report)),
      row: this.run.reporter(gpu.rentalUrn),
    };
    watched.ready.catch(() => undefined);
    this.watched.set(gpu.id, watched);
    return watched;
  }

  /** Waits for a GPU. Given its wait's URN, it shows the progress in that row from now on. */
  join(gpu: CurrentRental, urn?: string): Promise<Ready> {
    const watched = this.watched.get(gpu.id) ?? this.start(gpu);
    if (urn) {
      watched.request.timeoutMs = this.timeoutOf(urn) ?? watched.request.timeoutMs;
      watched.row = this.run.reporter(urn);
      if (watched.lastProgress) watched.row.progress(watched.lastProgress);
    }
    return watched.ready;
  }

  has(id: string): boolean {
    return this.watched.has(id);
  }

  private async wait(gpu: CurrentRental, request: WaitRequest, report: Reporter): Promise<Ready> {
    const { run } = this;
    const { connection, poller, signal } = run;
    const record = (wait: "running" | "passed"): void => {
      if (run.entries.get(gpu.rentalUrn)) run.entries.record(gpu.rentalUrn, { wait });
    };
    record("running");
    const result = await attempt(waitUntilReady(request, { connection, poller, report, signal }));
    if (result instanceof NotReadyError) {
      // The engine may not hear of this for a long time, if it is busy with other waits.
      run.stopRenting(`Another GPU failed. ${result.message}`);
      throw await rollBack(run, gpu, result, { rentedByThisRun: request.accepted !== undefined, report });
    }
    if (result instanceof PendraError) throw interrupted(gpu.id, result);
    record("passed");
    report.info(`Ready: ${describeForLog(run, gpu, result.rental, result.placement)}`);
    return result;
  }

  private timeoutOf(urn: string): number | undefined {
    // Zero is how Pulumi says "no timeout".
    return parseDuration(this.run.declarations.get(urn)?.options?.createTimeout ?? "0") || undefined;
  }
}

function interrupted(rentalId: string, reason: PendraError): RentalError {
  return new RentalError({
    problem: `The wait was cut short. ${reason.message}`,
    rentalId,
    billing: "unknown",
    advice: "It is in the stack's state: `pulumi up` goes on waiting for it, and `pulumi destroy` stops it.",
  });
}

/** The lasting record of a rental, with the entry's secrets made known to the run first. */
export function describeForLog(
  run: Run,
  { secrets }: { secrets: string[] },
  rental: Rental,
  placement?: Placement,
): string {
  run.secrets.learn(secrets, rental, { placement });
  return describeRental(rental, placement);
}
