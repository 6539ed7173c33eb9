import * as endpoints from "../../api/endpoints";
import { hasStatus, ReplyError } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { mayBeLess, MINUTE, parseTime, SECOND } from "../../base/clock";
import { optional, PendraError } from "../../base/errors";
import { includesId } from "../../base/ids";
import type { Reporter } from "../../base/reporter";
import { listed } from "../../base/text";
import type { Connection } from "../connection";
import { isUp } from "../rental/status";
import { missingModels, modelsOf, workerIn } from "./condition";

/** `model_download` is null before a download begins, too. */
const DOWNLOAD_BEGINS_WITHIN_MS = 5 * SECOND;
const WORKER_LISTS_WITHIN_MS = MINUTE;
/** Pendra holds traffic back from an unhealthy worker only for a short while. */
const HEALTHY_WITHIN_MS = 5 * MINUTE;

/** The wait can't tell whether the GPU serves, which is no reason to stop it. */
export class UnconfirmedError extends PendraError {}

/** Asks the worker list whether a rental that looks ready is healthy, and really has its models. */
export class WorkerCheck {
  private sawDownload = false;
  private upSince?: number;
  private workersUnreadable = false;
  private lastFailure?: PendraError;
  /** As last seen, so that a failed read can't make a sick worker pass. */
  private status = "healthy";

  constructor(
    private readonly connection: Connection,
    private readonly models: string[],
    private readonly report: Reporter,
  ) {}

  /** Takes in a sighting. True once the rental serves; throws if it never will. */
  async serves(rental: Rental, fromList: boolean): Promise<boolean> {
    const { connection, models } = this;
    const { clock } = connection;
    this.sawDownload ||= Boolean(rental.modelDownload);
    this.upSince = isUp(rental) ? (this.upSince ?? clock.now()) : undefined;
    if (this.upSince === undefined) return false;

    const worker = await this.findWorker(rental);
    const upForMs = clock.now() - this.upSince;
    this.status = worker?.status ?? this.status;
    if (this.status !== "healthy") {
      if (upForMs >= HEALTHY_WITHIN_MS) throw new PendraError(`its worker is ${this.status}`);
      this.report.progress(`connected, but its worker is ${this.status}`);
      return false;
    }
    const served = modelsOf(worker);
    if (models.length === 0 && (worker || this.workersUnreadable)) return true;
    if (served && models.every((model) => includesId(served, model))) return true;

    const startedForMs = connection.serverNow() - parseTime(rental.startedAt);
    const isEarly = upForMs < DOWNLOAD_BEGINS_WITHIN_MS && mayBeLess(startedForMs, DOWNLOAD_BEGINS_WITHIN_MS);
    if (isEarly && !this.sawDownload) return false;

    if (this.workersUnreadable) {
      // With no second witness, a lagging list could be showing the moment before the download began.
      const current = fromList ? await optional(connection.callOnce(endpoints.rental(rental.id))) : rental;
      return current !== undefined && isUp(current);
    }
    const listing = `${listed(served ?? [])}, where ${listed(models)} was asked for`;
    if (served && missingModels(worker, models).length === 0) {
      this.report.warn(`The worker lists its models as ${listing}.`);
      return true;
    }
    // A read that failed says nothing of the worker, which may be unhealthy.
    if (upForMs < (this.lastFailure ? HEALTHY_WITHIN_MS : WORKER_LISTS_WITHIN_MS)) return false;
    if (served) throw new PendraError(`its worker lists only these models: ${listing}`);
    // An outage ends, so the next `up` can confirm it. A reply that we can't read may stay so for good.
    if (this.lastFailure && !(this.lastFailure instanceof ReplyError))
      throw new UnconfirmedError(`Its worker's health couldn't be confirmed. ${this.lastFailure.message}`);
    const why = this.lastFailure?.message ?? "Pendra's worker list doesn't show it.";
    this.report.warn(`The worker's health and models weren't confirmed. ${why}`);
    return true;
  }

  private async findWorker(rental: Rental): Promise<Worker | undefined> {
    if (this.workersUnreadable) return undefined;
    const workers = await this.connection.workers.read(100);
    this.lastFailure = workers instanceof PendraError ? workers : undefined;
    this.workersUnreadable = hasStatus(workers, 401, 403, 404);
    return workerIn(workers, rental);
  }
}
