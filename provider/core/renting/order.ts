import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient, NetworkError } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { backoffMs, MINUTE, SECOND } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import type { RentQueue } from "./queue";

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

export interface Sender {
  client: Client;
  queue: RentQueue;
  report: Reporter;
  /** Throws to call the POST off. */
  beforeSending(): Promise<void>;
}

/** Sends one order, at the pace that Pendra allows. It is sent again only when it certainly rented nothing. */
export async function placeOrder(order: endpoints.Order, sender: Sender): Promise<Rental> {
  const { client, queue, report } = sender;
  const { clock } = client;
  const intervalMs = client.settings.rentIntervalMs;
  const began = clock.now();

  for (let unsent = 0, limited = 0; ;) {
    await queue.waitForOpening(report);
    await sender.beforeSending();

    report.progress(`renting ${order.gpuModelId} in ${order.tierId}`);
    const sentAt = clock.now();
    const result = await attempt(client.callOnce(endpoints.rent(order), POST_TIMEOUT_MS));
    queue.holdFor(intervalMs);
    if (!(result instanceof PendraError)) return result;

    if (hasStatus(result, 429)) {
      // The jitter grows, so that processes that share a key stop colliding.
      const jitterMs = clock.random() * Math.max(intervalMs, SECOND) * Math.min(0.1 * 2 ** limited++, 3);
      const waitMs = (result.retryAfterMs ?? intervalMs) + jitterMs;
      queue.holdFor(Math.min(waitMs, RATE_LIMITED_FOR_MS));
      if (clock.now() + waitMs - began > RATE_LIMITED_FOR_MS) throw result;
    } else if (result instanceof NetworkError && !result.mayHaveArrived) {
      if (++unsent >= MOST_UNSENT) throw result;
      queue.holdFor(backoffMs(clock, unsent));
    } else if (isTransient(result)) {
      throw new NoAnswerError(result, { gpuModelId: order.gpuModelId, sentAt });
    } else {
      throw result;
    }
  }
}
