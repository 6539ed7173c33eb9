import { Client } from "../api/client";
import * as endpoints from "../api/endpoints";
import type { Gpu, Placement } from "../api/schemas/compute";
import { type Clock, SECOND } from "../base/clock";
import { attempt, type PendraError, unlessFailed } from "../base/errors";
import { Poller } from "./serving/poller";

const SHORT_TIMEOUT_MS = 5 * SECOND;

/** A client, and the reads that many rentals need and can share. */
export class Connection extends Client {
  private readonly reads = new Map<string, SharedRead<unknown>>();
  readonly catalogue = this.share(endpoints.catalogue);
  readonly models = this.share(endpoints.models);
  readonly spend = this.share(endpoints.spend);
  readonly rentals = this.share(endpoints.rentals);
  readonly workers = this.share(endpoints.workerList);
  readonly inflight = this.share(endpoints.inflight());
  readonly poller: Poller = new Poller(this);
  /** The catalogue as a run first read it, which is the one that its check quoted prices from. */
  quotedCatalogue?: Gpu[];
  /** Until when the API counts as down, so that a large stack doesn't wait out the retries for each GPU. */
  outageUntil = -Infinity;
  /** Is shown each audit record that is read, before any message can quote it. */
  onPlacement?: (placement: Placement) => void;

  share<T>(endpoint: endpoints.Endpoint<T>): SharedRead<T> {
    const once = (): Promise<T> => this.callOnce(endpoint, SHORT_TIMEOUT_MS);
    return this.shareAs(endpoint.path, once, () => this.call(endpoint));
  }

  /** For a reading that takes several requests. */
  shareAs<T>(name: string, once: () => Promise<T>, withRetries = once): SharedRead<T> {
    return this.reads.getOrInsertComputed(
      name,
      () => new SharedRead(this.clock, once, withRetries),
    ) as SharedRead<T>;
  }
}

class SharedRead<T> {
  private last?: { askedAt: number; isPending: boolean; result: Promise<T | PendraError> };

  constructor(
    private readonly clock: Clock,
    private readonly once: () => Promise<T>,
    private readonly withRetries: () => Promise<T>,
  ) {}

  /** The latest result or failure. If that is older than `maxAgeMs`, it is read afresh, with one short attempt. */
  read(maxAgeMs: number = Infinity): Promise<T | PendraError> {
    const askedAt = this.clock.now();
    if (this.last && (this.last.isPending || askedAt - this.last.askedAt < maxAgeMs)) return this.last.result;
    const result = attempt(this.once()).finally(() => void (entry.isPending = false));
    const entry = { askedAt, isPending: true, result };
    this.last = entry;
    return result;
  }

  /** Like `read`, but a failure is followed by a full set of retries. */
  async readWithRetries(maxAgeMs: number = Infinity): Promise<T | PendraError> {
    return unlessFailed(await this.read(maxAgeMs)) ?? attempt(this.withRetries());
  }
}
