// Replays requests, one by one, against a fleet whose size a rule sets. Times are in seconds.
//
// A GPU has 4 slots, and all share one queue. One GPU is rented a minute. It boots for 3 to 5 minutes free, and
// downloads for 2 to 8 billed. A stop takes the newest GPU at once and cuts off what it is running, since Pendra
// has no way to steer requests from a worker.
import { randomNumbers, type Requests } from "./traffic";

export const SLOTS = 4;
/** How often a rule is asked. It may do nothing at most of these. */
export const TICK = 10;
const LATE_AFTER = 10;

/** Gives the size that the fleet should have. */
export type Rule = (fleet: Readonly<Fleet>) => number;

export interface Outcome {
  gpuHours: number;
  /** With each rental rounded up to whole hours. */
  wholeHours: number;
  /** The share of the requests that waited over 10 s, or were cut off. */
  late: number;
  rentals: number;
  /** The GPUs that were billing at each tick. */
  billing: Uint16Array;
}

export class Fleet {
  now = 0;
  /** Oldest first, with those that are still starting. */
  readonly gpus: { billsAt: number; readyAt: number }[] = [];
  /** How many of them are ready. One that overtakes an older GPU swaps places with it. */
  ready = 0;
  /** Counts of requests so far. */
  arrived = 0;
  started = 0;
  finished = 0;
  late = 0;
  /** The usage log, oldest first, filled up to `finished`. */
  readonly finishedAt: Float64Array;
  readonly took: Float32Array;

  /** A binary heap of the busy slots, by when each comes free. */
  private readonly freeAt = new Float64Array(4096);
  private readonly busySlot = new Uint16Array(4096);
  private readonly startedAt = new Float64Array(4096);
  /** A ring of the idle slots, longest idle first, which spreads the requests over the GPUs. */
  private readonly idle = new Uint16Array(4096);
  private idleFrom = 0;
  private idleTo = 0;

  constructor(private readonly requests: Requests) {
    this.finishedAt = new Float64Array(requests.arrivals.length);
    this.took = new Float32Array(requests.arrivals.length);
  }

  get running(): number {
    return this.started - this.finished;
  }

  get runningForMs(): number[] {
    return Array.from(
      { length: this.running },
      (_, at) => (this.now - this.startedAt[this.busySlot[at]!]!) * 1000,
    );
  }

  get waiting(): number {
    return this.arrived - this.started;
  }

  runUntil(until: number): void {
    const { arrivals, durations } = this.requests;
    for (;;) {
      while (this.waiting > 0 && this.idleFrom < this.idleTo) {
        if (this.now - arrivals[this.started]! > LATE_AFTER) this.late++;
        const slot = this.idle[this.idleFrom++ & 4095]!;
        this.startedAt[slot] = this.now;
        this.push(slot, this.now + durations[this.started]!);
        this.started++;
      }
      const arrives = this.arrived < arrivals.length ? arrivals[this.arrived]! : Infinity;
      const ends = this.running > 0 ? this.freeAt[0]! : Infinity;
      this.now = Math.min(arrives, ends, until);
      if (ends === this.now) this.finishFirst();
      else if (arrives === this.now) this.arrived++;
      else return;
    }
  }

  /** Opens the slots of the GPUs that have become ready. */
  open(): void {
    const { gpus } = this;
    for (let index = this.ready; index < gpus.length; index++) {
      if (gpus[index]!.readyAt > this.now) continue;
      [gpus[this.ready], gpus[index]] = [gpus[index]!, gpus[this.ready]!];
      for (let slot = 0; slot < SLOTS; slot++) this.idle[this.idleTo++ & 4095] = this.ready * SLOTS + slot;
      this.ready++;
    }
  }

  /** Closes the slots of the GPUs that have been taken off the list. */
  close(): void {
    if (this.ready <= this.gpus.length) return;
    this.ready = this.gpus.length;
    const stays = (slot: number): boolean => slot < this.ready * SLOTS;
    const busy = Array.from(
      { length: this.running },
      (_, at) => [this.busySlot[at]!, this.freeAt[at]!] as const,
    );
    this.started -= busy.length;
    for (const [slot, freeAt] of busy) {
      if (stays(slot)) this.push(slot, freeAt);
      else this.log(slot);
      if (!stays(slot)) this.late++;
      this.started++;
    }
    for (const end = this.idleTo; this.idleFrom < end;) {
      const slot = this.idle[this.idleFrom++ & 4095]!;
      if (stays(slot)) this.idle[this.idleTo++ & 4095] = slot;
    }
  }

  private log(slot: number): void {
    this.finishedAt[this.finished] = this.now;
    this.took[this.finished++] = this.now - this.startedAt[slot]!;
  }

  private push(slot: number, time: number): void {
    const { freeAt, busySlot } = this;
    let at = this.running;
    for (let parent = (at - 1) >> 1; at > 0 && freeAt[parent]! > time; at = parent, parent = (at - 1) >> 1) {
      freeAt[at] = freeAt[parent]!;
      busySlot[at] = busySlot[parent]!;
    }
    freeAt[at] = time;
    busySlot[at] = slot;
  }

  private finishFirst(): void {
    const { freeAt, busySlot } = this;
    this.idle[this.idleTo++ & 4095] = busySlot[0]!;
    this.log(busySlot[0]!);
    const last = this.running;
    let at = 0;
    for (let child = 1; child < last; at = child, child = 2 * at + 1) {
      if (child + 1 < last && freeAt[child + 1]! < freeAt[child]!) child++;
      if (freeAt[child]! >= freeAt[last]!) break;
      freeAt[at] = freeAt[child]!;
      busySlot[at] = busySlot[child]!;
    }
    freeAt[at] = freeAt[last]!;
    busySlot[at] = busySlot[last]!;
  }
}

/** The fleet begins with `size` GPUs that are ready. */
export function replay(requests: Requests, size: number, rule: Rule): Outcome {
  const fleet = new Fleet(requests);
  const { gpus } = fleet;
  const random = randomNumbers(1);
  const billing = new Uint16Array(requests.seconds / TICK);
  const outcome = { gpuHours: 0, wholeHours: 0, late: 0, rentals: 0, billing };
  const stopDownTo = (wanted: number): void => {
    for (const { billsAt } of gpus.splice(wanted)) {
      const hours = Math.max(fleet.now - billsAt, 0) / 3600;
      outcome.gpuHours += hours;
      outcome.wholeHours += Math.ceil(hours);
    }
  };

  while (gpus.length < size) gpus.push({ billsAt: 0, readyAt: 0 });
  let rentedAt = -Infinity;
  for (let tick = 0; tick < billing.length; tick++) {
    fleet.open();
    billing[tick] = fleet.ready;
    for (let index = fleet.ready; index < gpus.length; index++)
      if (gpus[index]!.billsAt <= fleet.now) billing[tick]!++;
    fleet.runUntil((tick + 1) * TICK);

    const wanted = rule(fleet);
    if (wanted < gpus.length) stopDownTo(wanted);
    fleet.close();
    if (wanted > gpus.length && fleet.now >= rentedAt + 60) {
      rentedAt = fleet.now;
      outcome.rentals++;
      const billsAt = rentedAt + 180 + 120 * random();
      gpus.push({ billsAt, readyAt: billsAt + 120 + 360 * random() });
    }
  }
  stopDownTo(0);
  return { ...outcome, late: (fleet.late + fleet.waiting) / fleet.arrived };
}
