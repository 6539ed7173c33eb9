import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient, NetworkError } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/async";
import { backoffMs, MINUTE, SECOND } from "../../base/clock";
import { attempt, orThrow, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";

const COUNTDOWN_STEP_MS = 5 * SECOND;
const POST_TIMEOUT_MS = MINUTE;
const RATE_LIMITED_FOR_MS = 30 * MINUTE;
const MOST_UNSENT = 5;

/** A POST that may or may not have rented a GPU. It must never be sent again. */
export class NoAnswerError extends PendraError {
  constructor(
    failure: PendraError,
    /** `sentAt` is by our clock. */
    readonly post: { gpuModelId: string; sentAt: number },
  ) {
    super(failure.message);
  }
}

/** Lines up one process's POSTs, and sends them at the pace that Pendra allows. */
export class RentQueue {
  private readonly controller = new AbortController();
  /** Once it aborts, nothing more is rented. A POST that has been sent is never cut short. */
  readonly signal: AbortSignal = this.controller.signal;
  private readonly limit = pLimit(1);
  private length = 0;
  private opensAt = -Infinity;

  /** `beforeSending` throws to call a POST off. */
  constructor(private readonly beforeSending: () => Promise<void>) {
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

  /** Sends one order. It is sent again only when it certainly rented nothing. */
  async send(client: Client, order: endpoints.Order, report: Reporter): Promise<Rental> {
    const { clock } = client;
    const intervalMs = client.settings.rentIntervalMs;
    const began = clock.now();
    for (let unsent = 0, limited = 0; ;) {
      for (let leftMs; (leftMs = this.opensAt - clock.now()) > 0;) {
        report.progress(`next in the rent queue: ${Math.ceil(leftMs / SECOND)} s to go`);
        await abortable(clock.sleep(Math.min(leftMs, COUNTDOWN_STEP_MS)), this.signal);
      }
      await this.beforeSending();
      this.signal.throwIfAborted();

      report.progress(`renting ${order.gpuModelId} in ${order.tierId}`);
      const sentAt = clock.now();
      const result = await attempt(client.callOnce(endpoints.rent(order), POST_TIMEOUT_MS));
      this.opensAt = clock.now() + intervalMs;
      if (hasStatus(result, 429)) {
        // The jitter grows, so that processes that share a key stop colliding.
        const jitterMs = clock.random() * Math.max(intervalMs, SECOND) * Math.min(0.1 * 2 ** limited++, 3);
        const waitMs = (result.retryAfterMs ?? intervalMs) + jitterMs;
        this.opensAt = clock.now() + Math.min(waitMs, RATE_LIMITED_FOR_MS);
        if (clock.now() + waitMs - began > RATE_LIMITED_FOR_MS) throw result;
      } else if (result instanceof NetworkError && !result.mayHaveArrived) {
        if (++unsent >= MOST_UNSENT) throw result;
        this.opensAt = clock.now() + backoffMs(clock, unsent);
      } else if (result instanceof PendraError && isTransient(result)) {
        throw new NoAnswerError(result, { gpuModelId: order.gpuModelId, sentAt });
      } else return orThrow(result);
    }
  }
}
