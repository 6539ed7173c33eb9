import type { Declaration } from "../../component/declaration";
import { Gate, type Place } from "../../component/gate";
import type { EntryKind } from "../../component/names";
import { entryOptions, type ResourceOptions } from "../../component/options";
import type { messages } from "../protocol";

/** Keeps what `construct` knows of each entry until the engine asks this same process to check it. */
export class Declarations {
  /** The URNs of the components with a GPU that `--target` or `--exclude` has kept from being created. */
  readonly incomplete = new Set<string>();
  private readonly byUrn = new Map<string, { declaration: Declaration; place: Place }>();
  private readonly checked = new Set<string>();
  private gate?: Gate;

  joinGate(kind: EntryKind, component: messages.ConstructRequest): Place {
    const hasBegun = (urn: string): boolean => this.checked.has(urn);
    this.gate ??= new Gate({
      isUpdate: !component.getDryrun(),
      engineSlots: component.getParallel(),
      hasBegun,
    });
    return this.gate.join(kind);
  }

  /** Calls `register` at the entry's turn. */
  inTurn<T>(place: Place, urn: string, declaration: Declaration, register: () => Promise<T>): Promise<T> {
    this.byUrn.set(urn, { declaration, place });
    return new Promise((resolve, reject) => void place.turn(urn, () => register().then(resolve, reject)));
  }

  /** Takes an entry's options as the engine will apply them, and keeps the two that `construct` doesn't pass it. */
  noteOptions(urn: string, applied: ResourceOptions): void {
    const declaration = this.byUrn.get(urn)?.declaration;
    if (!declaration) return;
    const { deletedWith = applied.deletedWith, replaceOnChanges } = declaration.options ?? {};
    declaration.options = entryOptions({ ...applied, deletedWith, replaceOnChanges });
  }

  /** Undefined for an entry that didn't come from this provider's `construct`. */
  forCheck(urn: string): Declaration | undefined {
    this.checked.add(urn);
    const entry = this.byUrn.get(urn);
    return entry && { ...entry.declaration, ...entry.place.leave() };
  }
}
