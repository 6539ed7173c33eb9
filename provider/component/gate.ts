// The engine can't take back a create that it has begun, and doesn't tell a provider when another resource fails.
// So during an update, a front end hands it one rental at a time: if a fleet of 50 is interrupted while its third
// member is being rented, the other 47 have never been asked for. Each wait holds one of the engine's slots, so
// waits get half of them, and other resources keep moving.
//
// The gate only saves money and time, so it must never hang a stack. Suppose that it is the turn of `a`, and a
// transform has made `a` depend on `b`, which is behind it. The engine never gets `a`, so its turn lapses, and `b`
// goes on. A turn never lapses once the provider has begun on its entry, however long that work takes.
import pLimit from "p-limit";
import { readRentIntervalMs } from "../api/settings";
import { SECOND } from "../base/clock";
import type { Declaration } from "./declaration";
import type { EntryKind } from "./names";

export interface GateOptions {
  /** A preview rents nothing, so every entry has its turn at once. */
  isUpdate: boolean;
  /** How many operations the engine runs at once, or 0 for no limit. */
  engineSlots: number;
  /** Whether the engine has asked the provider to check this entry. */
  hasBegun(urn: string): boolean;
}

/** One entry's place at the gate. */
export interface Place {
  /** The rental that the entry adopts. Set it as soon as it is known. */
  adoptId?: string;
  /** Calls `register` at the entry's turn, and settles when the turn is over: `register` has settled, or has lapsed. */
  turn(urn: string, register: () => Promise<unknown>): Promise<unknown>;
  /** Takes the entry off the list of those to come, and tells the provider what is left on it. */
  leave(): Pick<Declaration, "isLast" | "laterAdoptions">;
}

export class Gate {
  /** A fleet's size stands in this line too, for the members that are still to be declared. */
  private readonly rentals = pLimit(1);
  private readonly waits = pLimit(Math.ceil(Math.max(this.options.engineSlots, 0) / 2) || Infinity);
  private readonly toCome = new Set<Place>();
  /** The engine checks nothing while all its slots are busy, and a create can hold one for a rent interval. */
  private readonly lapseMs = 3 * readRentIntervalMs(process.env) + 15 * SECOND;
  private rentalsWaiting = 0;

  constructor(private readonly options: GateOptions) {}

  /** Call this as soon as the program declares the entry, so that no earlier one is taken for the last. */
  join(kind: EntryKind): Place {
    const { isUpdate } = this.options;
    if (kind !== "wait") this.rentalsWaiting++;
    const place: Place = {
      turn: (urn, register) => {
        if (!isUpdate) return Promise.allSettled([register()]);
        return (kind === "wait" ? this.waits : this.rentals)(() => {
          if (kind !== "wait") this.rentalsWaiting--;
          return this.untilOver(urn, register());
        });
      },
      leave: () => {
        this.toCome.delete(place);
        const laterAdoptions = [...this.toCome].flatMap(({ adoptId }) => adoptId ?? []);
        return { isLast: isUpdate && this.rentalsWaiting === 0, laterAdoptions };
      },
    };
    this.toCome.add(place);
    return place;
  }

  private untilOver(urn: string, registered: Promise<unknown>): Promise<unknown> {
    return new Promise<void>((end) => {
      const lapse = setTimeout(() => this.options.hasBegun(urn) || end(), this.lapseMs).unref();
      void Promise.allSettled([registered]).then(() => end(clearTimeout(lapse)));
    });
  }
}
