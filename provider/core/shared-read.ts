import type { Client } from "../api/client";
import type { Endpoint } from "../api/endpoints";
import { SECOND } from "../base/clock";
import { attempt, PendraError } from "../base/errors";

const SHORT_TIMEOUT_MS = 5 * SECOND;

/** A read that many rentals need, made once for all of them, with one short attempt. */
export class SharedRead<T> {
  private last?: { askedAt: number; pending: boolean; result: Promise<T | PendraError> };

  constructor(
    private readonly client: Client,
    private readonly endpoint: Endpoint<T>,
  ) {}

  /** The latest result or failure, read afresh only if it is older than `maxAgeMs`. */
  read(maxAgeMs: number = Infinity): Promise<T | PendraError> {
    const now = this.client.clock.now();
    if (this.last && (this.last.pending || now - this.last.askedAt < maxAgeMs)) return this.last.result;

    const result = attempt(this.client.callOnce(this.endpoint, SHORT_TIMEOUT_MS)).finally(() => {
      entry.pending = false;
    });
    const entry = { askedAt: now, pending: true, result };
    this.last = entry;
    return result;
  }

  /** Like `read`, but a failure is followed by a full set of retries. */
  async readWithRetries(maxAgeMs: number): Promise<T | PendraError> {
    const result = await this.read(maxAgeMs);
    return result instanceof PendraError ? attempt(this.client.call(this.endpoint)) : result;
  }
}
