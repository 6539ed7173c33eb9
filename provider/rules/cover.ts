import { mayBeAtLeast, parseTime } from "../base/clock";
import type { RentalRef } from "../core/rental/locate";
import type { Condition } from "../core/serving/condition";
import type { RentalEntry } from "../state/entries";
import type { RentalState } from "../state/outputs";
import { type DeclaredGpu, entryOf, fleetOf, type View } from "./view";

// A GPU's cover is the GPUs that must be serving before it is stopped. Take a fleet of three in the middle of a
// rollout: member 0 has its new GPU, member 1 has an old one and a new one, and member 2 hasn't been reached. The
// cover of member 1's old GPU is its successor and member 0. So if member 0's new GPU has died, the rollout goes
// no further, though member 1's own successor is well.

/** An entry that is going. */
export interface OldEntry extends RentalRef, Pick<RentalState, "token" | "unanswered"> {
  /** As the engine has it now. The URN that an entry stored may be another's since a rename. */
  urn?: string;
}

export const oldEntryOf = (entry: RentalEntry): OldEntry => ({ ...entry.state, ...entry });

/** The first part of a cover. The rest is `membersInService`, unless the GPU is itself offline. */
export interface Cover {
  /** The user asked for the GPU to stop before the new one is rented. */
  isWaived: boolean;
  /** The GPU that has the entry's name in the program now. */
  successor?: DeclaredGpu;
  /** That GPU, or with none, those that may be this one under a new name with no alias. */
  successors: DeclaredGpu[];
}

export function coverOf(view: View, old: OldEntry): Cover {
  const entry = entryOf(view, old);
  const successor = successorOf(view, old);
  // The engine deletes an entry that it has already replaced at the end of the run, never ahead of a create.
  const deletesFirst = (gpu: DeclaredGpu): boolean =>
    Boolean(gpu.deleteBeforeReplace && gpu.phase === "planned" && !entry?.resource.delete);
  const replacedWith = view.gpus.filter(
    (gpu) => gpu === successor || entry?.resource.replaceWith?.includes(gpu.urn),
  );
  const successors = successor ? [successor] : view.gpus.filter((gpu) => mayBeRenamed(view, old, gpu));
  return { isWaived: replacedWith.some(deletesFirst), successor, successors };
}

export function successorOf(view: View, old: OldEntry): DeclaredGpu | undefined {
  // An alias renames only the newest of the entries that share a URN, so an older one is followed through that.
  const urnAtStart = entryOf(view, old)?.urn;
  const siblings = view.entries.filter(({ urn }) => urn === urnAtStart).map(({ token }) => token);
  return (
    view.gpus.find(({ previous }) => previous?.token === old.token) ??
    view.gpus.find(({ previous }) => previous && siblings.includes(previous.token)) ??
    view.gpus.find(({ urn }) => urn === old.urn)
  );
}

/** A GPU that is itself offline is no use to the rest of its fleet. One that is only sick may soon be well. */
export const needsFleetCover = (condition: Condition | undefined): boolean =>
  condition !== "offline" && condition !== "ended";

/** The members that this run keeps or has made ready. One that is kept as stopped, or is still booting, isn't one. */
export function membersInService(view: View, fleetUrn: string | null | undefined): DeclaredGpu[] {
  const wasReady = new Set(view.entries.filter(({ wasReady }) => wasReady).map(({ id }) => id));
  return fleetOf(view, fleetUrn).gpus.filter(
    ({ phase, current, hasBooted }) =>
      phase === "ready" ||
      (phase === "kept" && wasReady.has(current?.id ?? "")) ||
      // A run that failed to remove a member has still deleted its wait.
      (hasBooted && ["kept", "waiting", "failed"].includes(phase)),
  );
}

function mayBeRenamed(view: View, old: OldEntry, { phase, previous, current }: DeclaredGpu): boolean {
  if (phase === "checked" || (phase === "stopped" && !view.stopped.has(current?.id ?? ""))) return false;
  const entry = entryOf(view, previous);
  if (!current || current.token !== previous?.token || phase === "waiting" || phase === "ready") return true;
  if (!entry || !entry.wasReady) return entry !== undefined;
  // A GPU's wait is deleted first, so an entry with none may be one that an earlier run refused to delete.
  const wasRefused = entryOf(view, old)?.hasWait === false;
  const isNewer =
    entry.state.adopted || mayBeAtLeast(parseTime(entry.state.createdAt), parseTime(old.createdAt));
  return wasRefused && isNewer && phase !== "stopped" && phase !== "expiring";
}
