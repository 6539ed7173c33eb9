import type { Rental } from "../../api/schemas/compute";
import { parseDuration } from "../../base/duration";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import type { Declaration } from "../../component/declaration";
import { rentalUrnOf } from "../../component/names";
import { RentalError } from "../../core/rental/failures";
import { Poller } from "../../core/serving/poller";
import { NotReadyError, type Ready, type WaitRequest, waitUntilReady } from "../../core/serving/wait";
import type { Context } from "../context";
import type { CurrentRental } from "../journal";
import type { Stopper } from "../stopping/stop";
import { rollBack } from "./rollback";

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
  private poller?: Poller;

  constructor(private readonly run: Stopper & Pick<Context, "log" | "queue">) {}

  /** Starts a wait in the background, so that a bad boot is stopped before the engine gets round to it. */
  start(gpu: CurrentRental, accepted?: Rental): Watched {
    const { journal, log } = this.run;
    const report: Reporter = {
      progress: (text) => watched.row.progress((watched.lastProgress = text)),
      info: (text) => watched.row.info(text),
      warn: (text) => watched.row.warn(text),
    };
    const request = { ...gpu, accepted, timeoutMs: timeoutOf(journal.pageOf(gpu.rentalUrn)?.declaration) };
    journal.waited(gpu.rentalUrn, "waiting");
    const watched: Watched = {
      request,
      ready: Promise.resolve().then(() => this.wait(gpu, request, report)),
      row: log.at(gpu.rentalUrn),
    };
    watched.ready.catch(() => journal.failed(gpu.rentalUrn));
    this.watched.set(gpu.id, watched);
    return watched;
  }

  /** Waits for a GPU. Given its wait's URN, it shows the progress in that row from now on. */
  join(gpu: CurrentRental, urn?: string): Promise<Ready> {
    const watched = this.watched.get(gpu.id) ?? this.start(gpu);
    if (urn) {
      watched.request.timeoutMs =
        timeoutOf(this.run.journal.waitOf(rentalUrnOf(urn))) ?? watched.request.timeoutMs;
      watched.row = this.run.log.at(urn);
      if (watched.lastProgress) watched.row.progress(watched.lastProgress);
    }
    return watched.ready;
  }

  has(id: string): boolean {
    return this.watched.has(id);
  }

  private async wait(gpu: CurrentRental, request: WaitRequest, report: Reporter): Promise<Ready> {
    const { run } = this;
    const { connection, signal } = run;
    const poller = (this.poller ??= new Poller(connection.client));
    const result = await attempt(waitUntilReady(request, { connection, poller, report, signal }));
    if (result instanceof NotReadyError) {
      // The engine may not hear of this for a long time, if it is busy with other waits.
      run.queue.close(`Another GPU failed. ${result.message}`);
      throw await rollBack(run, gpu, result, { rentedByThisRun: request.accepted !== undefined, report });
    }
    if (result instanceof PendraError) throw interrupted(gpu.id, result);
    run.journal.waited(gpu.rentalUrn, "ready");
    report.info(run.log.record("Ready", gpu, result.rental));
    return result;
  }
}

function timeoutOf(declaration: Declaration | undefined): number | undefined {
  // Zero is how Pulumi says "no timeout".
  return parseDuration(declaration?.options?.createTimeout ?? "0") || undefined;
}

function interrupted(rentalId: string, reason: PendraError): RentalError {
  return new RentalError({
    problem: `The wait was cut short. ${reason.message}`,
    rentalId,
    billing: "unknown",
    advice: "It is in the stack's state: `pulumi up` goes on waiting for it, and `pulumi destroy` stops it.",
  });
}
