import pLimit from "p-limit";
import { MINUTE } from "../../base/clock";
import type { Declaration } from "../../component/declaration";
import type { EntryKind } from "../../component/names";

const LAPSE_MS = MINUTE;

/**
 * Keeps what `construct` knows of each entry for its `check`, and during an update hands the engine the entries
 * a few at a time. The engine sends no Cancel when another resource fails, and can't take back a create that it
 * has begun, so with one rental at a time a failure costs at most one more. Each wait holds one of the engine's
 * slots, so limiting those keeps other resources moving.
 */
export class Declarations {
  private readonly byUrn = new Map<string, Declaration>();
  private readonly checked = new Set<string>();
  private readonly adoptions = new Map<string, string>();
  private gates?: Record<EntryKind, pLimit.Limit>;
  /** The GPUs that have been declared and haven't had their turn. */
  private waiting = 0;

  expectGpus(count: number, engineSlots: number): void {
    this.waiting += count;
    this.gates ??= {
      rental: pLimit(1),
      wait: pLimit(engineSlots > 0 ? Math.ceil(engineSlots / 2) : Infinity),
    };
  }

  /** Notes an `adoptId`, until its entry is checked. An earlier entry must not stop that GPU meanwhile. */
  expectAdoption(urn: string, adoptId: string): void {
    this.adoptions.set(urn, adoptId);
  }

  /** Calls `register` at the entry's turn, which lasts until the engine has dealt with it. */
  inTurn<T>(kind: EntryKind, urn: string, declaration: Declaration, register: () => Promise<T>): Promise<T> {
    this.byUrn.set(urn, declaration);
    if (!declaration.isUpdate || !this.gates) return register();
    const gate = this.gates[kind];
    return new Promise((resolve) => {
      void gate(() => {
        if (kind === "rental") this.waiting--;
        const registered = register();
        resolve(registered);
        return this.turn(urn, registered);
      });
    });
  }

  /** Undefined for an entry that didn't come from this provider's `construct`. */
  forCheck(urn: string): Declaration | undefined {
    this.checked.add(urn);
    this.adoptions.delete(urn);
    const declaration = this.byUrn.get(urn);
    return (
      declaration && {
        ...declaration,
        isLast: declaration.isUpdate && this.waiting === 0,
        laterAdoptions: [...this.adoptions.values()],
      }
    );
  }

  /** A transform can make an entry wait for one that is behind it, so a turn lapses if no `check` comes. */
  private turn(urn: string, registered: Promise<unknown>): Promise<void> {
    return new Promise((end) => {
      setTimeout(() => this.checked.has(urn) || end(), LAPSE_MS).unref();
      registered.then(
        () => end(),
        () => end(),
      );
    });
  }
}
