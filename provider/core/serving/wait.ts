import { hasStatus } from "../../api/errors";
import type { Placement, Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/async";
import { backoffMs, MINUTE, SECOND } from "../../base/clock";
import { attempt, orThrow, PendraError } from "../../base/errors";
import type { Caller } from "../../base/reporter";
import type { Connection } from "../connection";
import { peekPlacement } from "../limits/audit";
import { isMisplaced, NO_AUDIT_RECORD, placementBreach, priceBreach } from "../limits/limits";
import { describeEnd, describeProgress, hasEnded, hasStarted } from "../rental/status";
import type { Limits } from "../terms";
import { probeModel } from "./probe";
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

export interface Ready {
  rental: Rental;
  placement: Placement | undefined;
}

/** A rental that won't become ready. What is then done with it is the caller's decision. */
export class NotReadyError extends PendraError {
  /** Its price or its audit record was read, and is against its limits. */
  breaksLimit = false;
}

const STALLED_AFTER_MS = 20 * MINUTE;
const PLACEMENT_APPEARS_WITHIN_MS = MINUTE;
const MOST_REFUSED_POLLS = 3;

/** The wait for one rental. The errors of its steps finish the sentence "It didn't become ready: …". */
export class Wait {
  private readonly clock = this.connection.clock;
  private readonly began = this.clock.now();
  private progressedAt = this.began;
  private progress = "";
  private lastSeen = "nothing";
  private breaksLimit = false;
  private failedPolls: PendraError[] = [];
  private placement?: Placement;
  private askedForPlacementAt?: number;

  constructor(
    private readonly connection: Connection,
    private readonly request: WaitRequest,
    private readonly caller: Caller,
  ) {}

  /** Waits until the rental serves. If the caller's signal aborts, it rejects with the signal's reason. */
  async untilReady(): Promise<Ready> {
    const result = await attempt(this.takeSteps());
    const isCutShort = result instanceof UnconfirmedError || result === this.caller.signal?.reason;
    if (!(result instanceof PendraError) || isCutShort) return orThrow(result);
    const message = `Rental ${this.request.id} didn't become ready: ${result.message}. Last seen: ${this.lastSeen}.`;
    throw Object.assign(new NotReadyError(message), { breaksLimit: this.breaksLimit });
  }

  private async takeSteps(): Promise<Ready> {
    const rental = await this.connection.poller.whileWatching(() => this.untilServing());
    await this.awaitPlacement();
    // After the placement, so that not even a probe reaches a GPU in the wrong place.
    const { workerId } = rental;
    for (const model of this.request.probe ? this.request.models : []) {
      if (!workerId) throw new PendraError("Pendra doesn't give its worker's id, so it can't be probed");
      await probeModel(this.connection, { workerId, model, deadline: this.timesOutAt() }, this.caller);
    }
    return { rental, placement: this.placement };
  }

  private async untilServing(): Promise<Rental> {
    const { connection, clock } = this;
    const { id, models, accepted } = this.request;
    const schedule = new Schedule(this.began, models.length > 0);
    const worker = new WorkerCheck(connection, models, this.caller.report);

    if (accepted) this.judge(accepted);
    let dueAt = this.began + (accepted ? schedule.delayAfter(accepted, this.began) : 0);
    for (;;) {
      const poll = connection.poller.next(id, Math.min(dueAt, this.stallsAt(), this.timesOutAt()));
      const { result, at, fromList } = await abortable(poll, this.caller.signal);
      if (result instanceof PendraError) {
        dueAt = clock.now() + backoffMs(clock, this.failedPolls.push(result));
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

  private judge(rental: Rental): void {
    const { status, bootPhase, connected, modelDownload, pricePerHourGbp } = rental;
    if (hasEnded(rental)) {
      if (bootPhase) this.lastSeen = bootPhase;
      throw new PendraError(`it ${describeEnd(rental)}`);
    }
    const progress = JSON.stringify([status, bootPhase, connected, modelDownload]);
    if (progress !== this.progress) {
      [this.progress, this.progressedAt] = [progress, this.clock.now()];
      this.lastSeen = describeProgress(rental);
      this.caller.report.progress(this.lastSeen);
    }
    this.refuse(priceBreach(rental, this.request), typeof pricePerHourGbp === "number");
  }

  /** A value that can't be read fails the wait, but is no proof against a GPU that may be serving. */
  private refuse(breach: string | undefined, isProven: boolean): void {
    if (!breach) return;
    this.breaksLimit = isProven;
    throw new PendraError(breach);
  }

  /**
   * With `requirePlacement`, asks until there is a record, since a wrong one is free to stop until the worker
   * connects. Without, asks once when the rental has surely been placed, to save a round trip at the end.
   */
  private async lookForPlacement(rental: Rental): Promise<void> {
    const [now, askedAt] = [this.clock.now(), this.askedForPlacementAt];
    const isWorthAsking = this.request.requirePlacement
      ? // Shared polls can come much faster than this rental's own would.
        askedAt === undefined || now - askedAt >= Math.min((now - this.began) / 4, SECOND)
      : askedAt === undefined && (Boolean(rental.bootPhase) || hasStarted(rental));
    if (!this.placement && isWorthAsking) await this.readPlacement();
  }

  /** A rental that is running should have its audit record soon. */
  private async awaitPlacement(): Promise<void> {
    const { clock, caller } = this;
    const giveUpAt = clock.now() + PLACEMENT_APPEARS_WITHIN_MS;
    if (!this.placement) caller.report.progress("waiting for the audit record");
    for (let misses = 0; !this.placement && clock.now() < giveUpAt; misses++) {
      const pauseMs = Math.min(backoffMs(clock, misses), giveUpAt - clock.now());
      if (misses > 0) await abortable(clock.sleep(pauseMs), caller.signal);
      await abortable(this.readPlacement(), caller.signal);
    }
    if (this.placement) return;
    if (this.request.requirePlacement) throw new PendraError(NO_AUDIT_RECORD);
    caller.report.warn(
      "Pendra has no audit record yet, so placement is empty. `pulumi refresh` fills it in.",
    );
  }

  private async readPlacement(): Promise<void> {
    this.askedForPlacementAt = this.clock.now();
    const placement = await peekPlacement(this.connection, this.request.id);
    if (placement)
      this.refuse(placementBreach(placement, this.request), isMisplaced(placement, this.request));
    this.placement = placement;
  }

  private readonly stallsAt = (): number => this.progressedAt + STALLED_AFTER_MS;
  private readonly timesOutAt = (): number => this.began + (this.request.timeoutMs ?? Infinity);

  private giveUpIfDue(): void {
    const lastFailure = this.failedPolls.at(-1)?.message.replace(/\.$/, "");
    const giveUp = (why: string): PendraError =>
      new PendraError(lastFailure ? `${why}. ${lastFailure}` : why);
    const refusals = this.failedPolls.filter((error) => hasStatus(error, 401, 403));
    if (refusals.length >= MOST_REFUSED_POLLS) throw giveUp("it can't be watched");
    if (this.clock.now() >= this.stallsAt())
      throw giveUp(`it made no progress for ${STALLED_AFTER_MS / MINUTE} minutes`);
    if (this.clock.now() >= this.timesOutAt())
      throw giveUp(`customTimeouts.create (${(this.request.timeoutMs ?? 0) / SECOND} s) ran out`);
  }
}
