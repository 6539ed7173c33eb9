import { hasStatus } from "../../api/errors";
import type { Placement, Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/abort";
import { backoffMs, MINUTE, SECOND } from "../../base/clock";
import { PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import type { Connection } from "../connection";
import { awaitPlacement, peekPlacement } from "../limits/audit";
import { isMisplaced, NO_AUDIT_RECORD, placementBreach, priceBreach } from "../limits/limits";
import { describeEnd, describeProgress, hasEnded, hasStarted } from "../rental/status";
import type { Limits } from "../terms";
import type { Poller } from "./poller";
import { probeModels } from "./probe";
import { Schedule } from "./schedule";
import { UnconfirmedError, WorkerCheck } from "./worker-check";

export interface WaitRequest extends Limits {
  id: string;
  models: string[];
  probe?: boolean;
  /** From `customTimeouts.create`. It is read at each poll, so it may be set while the wait runs. */
  timeoutMs?: number;
  /** Pendra's 202, for a rental that was made just now. */
  accepted?: Rental;
}

export interface Waiter {
  connection: Connection;
  poller: Poller;
  report: Reporter;
  signal?: AbortSignal;
}

export interface Ready {
  rental: Rental;
  placement: Placement | undefined;
}

/** A rental that won't become ready. What is then done with it is the caller's decision. */
export class NotReadyError extends PendraError {
  constructor(
    id: string,
    why: string,
    lastSeen: string,
    /** Its price or its audit record was read, and is against its limits. */
    readonly breaksLimit: boolean,
  ) {
    super(`Rental ${id} didn't become ready: ${why}. Last seen: ${lastSeen}.`);
  }
}

class LimitBreach extends PendraError {}

const STALLED_AFTER_MS = 20 * MINUTE;
const MOST_REFUSED_POLLS = 3;

/** Waits until a rental serves. If the signal aborts, it rejects with the signal's reason. */
export async function waitUntilReady(request: WaitRequest, waiter: Waiter): Promise<Ready> {
  const wait = new Wait(request, waiter);
  try {
    const rental = await waiter.poller.whileWatching(() => wait.untilServing());
    const placement = await wait.finalPlacement();
    // After the placement, so that not even a probe reaches a GPU in the wrong place.
    if (request.probe) await wait.probe(rental);
    return { rental, placement };
  } catch (error) {
    if (
      !(error instanceof PendraError) ||
      error instanceof UnconfirmedError ||
      error === waiter.signal?.reason
    )
      throw error;
    throw new NotReadyError(request.id, error.message, wait.lastSeen, error instanceof LimitBreach);
  }
}

/** The wait for one rental. Its errors finish the sentence "It didn't become ready: …". */
class Wait {
  lastSeen = "nothing";
  private readonly connection: Connection;
  private readonly report: Reporter;
  private readonly began: number;
  private progressedAt: number;
  private progress = "";
  private failedPolls: PendraError[] = [];
  private placement?: Placement;
  private askedForPlacementAt?: number;

  constructor(
    private readonly request: WaitRequest,
    private readonly waiter: Waiter,
  ) {
    this.connection = waiter.connection;
    this.report = waiter.report;
    this.began = this.progressedAt = this.connection.clock.now();
  }

  async untilServing(): Promise<Rental> {
    const { connection, request } = this;
    const schedule = new Schedule(this.began, request.models.length > 0);
    const worker = new WorkerCheck(connection, request.models, this.report);

    const { accepted } = request;
    if (accepted) this.judge(accepted);
    let dueAt = this.began + (accepted ? schedule.delayAfter(accepted, this.began) : 0);
    for (;;) {
      const { result, at, fromList } = await abortable(
        this.waiter.poller.next(request.id, Math.min(dueAt, this.deadline())),
        this.waiter.signal,
      );
      if (result instanceof PendraError) {
        this.failedPolls.push(result);
        dueAt = connection.clock.now() + backoffMs(connection.clock, this.failedPolls.length);
      } else {
        this.failedPolls = [];
        this.judge(result);
        const [serves] = await Promise.all([worker.serves(result, fromList), this.lookForPlacement(result)]);
        if (serves) return result;
        dueAt = at + schedule.delayAfter(result, at);
      }
      this.giveUpIfDue();
    }
  }

  async finalPlacement(): Promise<Placement | undefined> {
    if (this.placement) return this.placement;
    this.report.progress("waiting for the audit record");
    this.acceptPlacement(
      await abortable(awaitPlacement(this.connection, this.request.id), this.waiter.signal),
    );
    if (this.placement) return this.placement;
    if (this.request.requirePlacement) throw new PendraError(NO_AUDIT_RECORD);
    this.report.warn(
      "Pendra has no audit record for this rental yet, so placement is empty. `pulumi refresh` fills it in.",
    );
    return undefined;
  }

  async probe({ workerId }: Rental): Promise<void> {
    if (!workerId) throw new PendraError("Pendra doesn't give its worker's id, so it can't be probed");
    const { models, timeoutMs = Infinity } = this.request;
    await probeModels(this.connection, { workerId, models, deadline: this.began + timeoutMs }, this.waiter);
  }

  private judge(rental: Rental): void {
    if (hasEnded(rental)) {
      if (rental.bootPhase) this.lastSeen = rental.bootPhase;
      throw new PendraError(`it ${describeEnd(rental)}`);
    }
    const progress = JSON.stringify([
      rental.status,
      rental.bootPhase,
      rental.connected,
      rental.modelDownload,
    ]);
    if (progress !== this.progress) {
      [this.progress, this.progressedAt] = [progress, this.connection.clock.now()];
      this.lastSeen = describeProgress(rental);
      this.report.progress(this.lastSeen);
    }
    const breach = priceBreach(rental, this.request);
    // A price that can't be read fails the wait, but is no proof against a GPU that may be serving.
    if (breach)
      throw typeof rental.pricePerHourGbp === "number" ? new LimitBreach(breach) : new PendraError(breach);
  }

  /**
   * With `requirePlacement`, asks until there is a record, since a wrong one is free to stop until the worker
   * connects. Without, asks once when the rental has surely been placed, to save a round trip at the end.
   */
  private async lookForPlacement(rental: Rental): Promise<void> {
    const now = this.connection.clock.now();
    const askedAt = this.askedForPlacementAt;
    const worthAsking = this.request.requirePlacement
      ? // Shared polls can come much faster than this rental's own would.
        askedAt === undefined || now - askedAt >= Math.min((now - this.began) / 4, SECOND)
      : askedAt === undefined && (Boolean(rental.bootPhase) || hasStarted(rental));
    if (this.placement || !worthAsking) return;
    this.askedForPlacementAt = now;
    this.acceptPlacement(await peekPlacement(this.connection, rental.id));
  }

  private acceptPlacement(placement: Placement | undefined): void {
    const breach = placement && placementBreach(placement, this.request);
    if (breach)
      throw isMisplaced(placement, this.request) ? new LimitBreach(breach) : new PendraError(breach);
    this.placement = placement;
  }

  private deadline(): number {
    return Math.min(this.progressedAt + STALLED_AFTER_MS, this.began + (this.request.timeoutMs ?? Infinity));
  }

  private giveUpIfDue(): void {
    const lastFailure = this.failedPolls.at(-1)?.message.replace(/\.$/, "");
    if (this.failedPolls.filter((error) => hasStatus(error, 401, 403)).length >= MOST_REFUSED_POLLS) {
      throw new PendraError(`it can't be watched. ${lastFailure}`);
    }
    const now = this.connection.clock.now();
    if (now < this.deadline()) return;
    const why =
      now >= this.progressedAt + STALLED_AFTER_MS
        ? `it made no progress for ${STALLED_AFTER_MS / MINUTE} minutes`
        : `customTimeouts.create (${(this.request.timeoutMs ?? 0) / SECOND} s) ran out`;
    throw new PendraError(lastFailure ? `${why}. ${lastFailure}` : why);
  }
}
