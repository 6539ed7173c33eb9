import { setImmediate } from "node:timers/promises";
import type { Transport } from "../provider/api/http/transport";
import type { Clock } from "../provider/base/clock";

/** Repeatable numbers from 0 up to 1 (Mulberry32). */
export function seededRandom(seed: number): () => number {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), seed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Called from a promise's callback, this comes after all that are queued, and costs no turn of the event loop. */
const promisesSettle = (): Promise<void> => new Promise((resolve) => process.nextTick(resolve));

/** A clock that jumps from one sleeper's waking to the next, for tests and benchmarks. */
export class VirtualClock implements Clock {
  readonly random: () => number;
  private time = Date.UTC(2026, 8, 9, 14);
  /** Latest first. */
  private readonly sleepers: { wakesAt: number; wake: () => void }[] = [];

  constructor(seed: number = 1) {
    this.random = seededRandom(seed);
  }

  readonly now = (): number => this.time;

  sleep(ms: number): Promise<void> {
    return new Promise((wake) => this.after(ms, wake));
  }

  after(ms: number, wake: () => void): void {
    // Like a real timer, it takes at least a millisecond.
    const wakesAt = this.time + Math.max(ms, 1);
    const place = this.sleepers.findLastIndex((other) => other.wakesAt > wakesAt) + 1;
    this.sleepers.splice(place, 0, { wakesAt, wake });
  }

  /** Lets time pass until `work` settles. */
  async run<T>(work: Promise<T>): Promise<T> {
    let isDone = false;
    const finish = (): boolean => (isDone = true);
    work.then(finish, finish);
    for (await setImmediate(); !isDone; await promisesSettle()) {
      const next = this.sleepers.pop();
      if (!next) throw new Error("The work is waiting for something that will never happen.");
      this.time = next.wakesAt;
      next.wake();
    }
    return work;
  }

  /** Gives a transport a round trip, half of it on the way there. */
  delayed(transport: Transport, roundTripMs: number): Transport {
    return async (request) => {
      await this.sleep(roundTripMs / 2);
      return transport(request).finally(() => this.sleep(roundTripMs / 2));
    };
  }
}
