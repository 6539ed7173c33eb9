import pLimit from "p-limit";
import { abortable } from "../../base/abort";
import { type Clock, SECOND } from "../../base/clock";
import type { Reporter } from "../../base/reporter";

const COUNTDOWN_STEP_MS = 5 * SECOND;

/** Longer than two processes take to announce a POST and look for each other's. */
const COLLISION_BACKOFF_MS = 50;

/** The other processes of the run that use the same key, and so come under the same rate limit. */
export interface SharedPace {
  /** Tells them the time before which none of them may POST on this process's account. */
  announce(opensAt: number): void;
  /** The latest of the times that they last announced. */
  opensAt(): number;
}

/** Lines up one process's POSTs, and keeps the time before which the next may not be sent. */
export class RentQueue {
  private readonly limit = pLimit(1);
  private length = 0;
  private opensAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    /** Once it aborts, nothing more is rented. A POST that has been sent is never cut short. */
    readonly signal: AbortSignal,
    private readonly others?: SharedPace,
  ) {}

  /** Runs `work` when everything that came before it is done. */
  inTurn<T>(report: Reporter, work: () => Promise<T>): Promise<T> {
    if (++this.length > 1) report.progress(`number ${this.length} in the rent queue`);
    return this.limit(() => {
      this.signal.throwIfAborted();
      return work();
    }).finally(() => this.length--);
  }

  /** Waits until the next POST is allowed, and keeps other processes from sending one for `intervalMs`. */
  async waitForOpening(report: Reporter, intervalMs: number): Promise<void> {
    for (;;) {
      this.signal.throwIfAborted();
      const leftMs = Math.max(this.opensAt, this.others?.opensAt() ?? -Infinity) - this.clock.now();
      if (leftMs <= 0) {
        if (this.reserve(intervalMs)) return;
        await this.clock.sleep(this.clock.random() * COLLISION_BACKOFF_MS);
        continue;
      }
      report.progress(`next in the rent queue: ${Math.ceil(leftMs / SECOND)} s to go`);
      await abortable(this.clock.sleep(Math.min(leftMs, COUNTDOWN_STEP_MS)), this.signal);
    }
  }

  holdFor(ms: number): void {
    this.opensAt = this.clock.now() + ms;
    this.others?.announce(this.opensAt);
  }

  /** Announcing before looking again means that two processes can't both take one opening. */
  private reserve(intervalMs: number): boolean {
    const { others, clock } = this;
    if (!others) return true;
    others.announce(clock.now() + intervalMs);
    if (others.opensAt() <= clock.now()) return true;
    others.announce(clock.now());
    return false;
  }
}
