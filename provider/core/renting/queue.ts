import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { abortable } from "../../base/abort";
import { type Clock, SECOND } from "../../base/clock";
import { PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";

const COUNTDOWN_STEP_MS = 5 * SECOND;

/** Lines up one process's POSTs, and keeps the time before which the next may not be sent. */
export class RentQueue {
  private readonly controller = new AbortController();
  /** Once it aborts, nothing more is rented. A POST that has been sent is never cut short. */
  readonly signal: AbortSignal = this.controller.signal;
  private readonly limit = pLimit(1);
  private length = 0;
  private opensAt = -Infinity;

  constructor(private readonly clock: Clock) {
    setMaxListeners(0, this.signal);
  }

  /** Fails every rental that hasn't been sent yet. Waits go on, since those GPUs bill in any case. */
  close(why: string): void {
    this.controller.abort(new PendraError(why));
  }

  /** Runs `work` when everything that came before it is done. */
  inTurn<T>(report: Reporter, work: () => Promise<T>): Promise<T> {
    if (++this.length > 1) report.progress(`number ${this.length} in the rent queue`);
    return this.limit(() => {
      this.signal.throwIfAborted();
      return work();
    }).finally(() => this.length--);
  }

  /** Waits until the next POST is allowed. */
  async waitForOpening(report: Reporter): Promise<void> {
    for (;;) {
      this.signal.throwIfAborted();
      const leftMs = this.opensAt - this.clock.now();
      if (leftMs <= 0) return;
      report.progress(`next in the rent queue: ${Math.ceil(leftMs / SECOND)} s to go`);
      await abortable(this.clock.sleep(Math.min(leftMs, COUNTDOWN_STEP_MS)), this.signal);
    }
  }

  holdFor(ms: number): void {
    this.opensAt = this.clock.now() + ms;
  }
}
