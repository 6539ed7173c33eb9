import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { hasStatus, requestedPauseMs } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { backoffMs, MINUTE } from "../../base/clock";
import { attempt, type PendraError, unlessFailed } from "../../base/errors";

interface Waiter {
  isDue: boolean;
  resolve: (poll: Poll) => void;
}

interface Poll {
  result: Rental | PendraError;
  /** When the request was sent. */
  at: number;
  /** True if it came from the list, which may lag. */
  fromList: boolean;
}

const TIMEOUT_MS = 10_000;

/**
 * Polls for every booting rental at once. With more than one, whichever is due first triggers a list call
 * and all of them get its answer, so requests follow the most urgent rental and not their number.
 */
export class Poller {
  private readonly waiters = new Map<string, Waiter>();
  private watching = 0;
  private listing = false;
  private quietUntil = -Infinity;
  private limitedInARow = 0;

  constructor(private readonly client: Client) {}

  /** Counts a rental as watched while `work` runs. */
  whileWatching<T>(work: () => Promise<T>): Promise<T> {
    this.watching++;
    return work().finally(() => this.watching--);
  }

  /** The next sighting of a rental: asked for at `dueAt`, or sooner along with another's. */
  next(id: string, dueAt: number): Promise<Poll> {
    const { promise, resolve } = Promise.withResolvers<Poll>();
    const waiter = { isDue: false, resolve };
    this.waiters.set(id, waiter);
    void this.pollWhenDue(id, waiter, dueAt);
    return promise;
  }

  private async pollWhenDue(id: string, waiter: Waiter, dueAt: number): Promise<void> {
    const { clock } = this.client;
    await clock.sleep(Math.max(dueAt - clock.now(), 0));
    while (clock.now() < this.quietUntil) await clock.sleep(this.quietUntil - clock.now());
    if (this.waiters.get(id) !== waiter) return;
    waiter.isDue = true;
    if (this.listing) return;
    await (this.watching > 1 ? this.askForAll() : this.askById(id, waiter));
  }

  private async askForAll(): Promise<void> {
    const at = this.client.clock.now();
    this.listing = true;
    const list = await this.ask(endpoints.rentals);
    this.listing = false;

    const byId = new Map(unlessFailed(list)?.map((rental) => [rental.id, rental]));
    for (const [id, waiter] of this.waiters) {
      const result = hasStatus(list, 429) ? list : byId.get(id);
      if (result) {
        this.waiters.delete(id);
        waiter.resolve({ result, at, fromList: true });
      } else if (waiter.isDue) {
        // Absence from the list proves nothing.
        void this.askById(id, waiter);
      }
    }
  }

  private async askById(id: string, waiter: Waiter): Promise<void> {
    this.waiters.delete(id);
    const at = this.client.clock.now();
    waiter.resolve({ result: await this.ask(endpoints.rental(id)), at, fromList: false });
  }

  private async ask<T>(endpoint: endpoints.Endpoint<T>): Promise<T | PendraError> {
    const { clock } = this.client;
    const result = await attempt(this.client.callOnce(endpoint, TIMEOUT_MS));
    this.limitedInARow = hasStatus(result, 429) ? this.limitedInARow + 1 : 0;
    const pauseMs = Math.min(requestedPauseMs(result), 2 * MINUTE);
    if (this.limitedInARow > 0)
      this.quietUntil = clock.now() + pauseMs + backoffMs(clock, this.limitedInARow);
    return result;
  }
}
