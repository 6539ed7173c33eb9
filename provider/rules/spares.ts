import { isDeepStrictEqual } from "node:util";
import type { EntryOptions } from "../component/declaration";
import { memberIndex } from "../component/names";
import { containsSecret } from "../component/values";
import { type Condition, isDown } from "../core/serving/condition";
import { isCurrent, isLeftToEngine, type RentalEntry } from "../state/entries";
import { askedToReplace, compareInputs, type Inputs, storedInputs, withDefaults } from "../state/inputs";
import type { Drift } from "./drift";
import { otherHolder } from "./holders";
import { goingWith } from "./rollout";
import { type DeclaredGpu, entriesOf, fleetOf, type RunFacts, type View } from "./view";

// A spare is a GPU that this run would otherwise stop, and that a create can keep in place of renting. After a
// rollout has failed and been reverted, it is the member's old GPU. When a fleet of three shrinks to one whose
// GPU is sick, it is member 1's or member 2's.

/** The entries whose GPUs would be spares for this one, if they serve, fit its terms and haven't expired. */
export function possibleSpares(
  view: View,
  gpu: DeclaredGpu,
  inputs: Inputs,
  options: EntryOptions = {},
): RentalEntry[] {
  const own = entriesOf(view, gpu);
  // A refresh may have dropped the entry, but `deleteBeforeReplace` deletes it as part of that replacement.
  const isDropped = ({ token }: RentalEntry): boolean => view.going.has(token) && !gpu.deleteBeforeReplace;
  // With the same inputs and the same trigger, it is being replaced because someone asked for a fresh GPU.
  const isForced =
    gpu.phase !== "checked" &&
    !gpu.wasOutdated &&
    own.some((entry) => !entry.resource.delete && !isDropped(entry) && hasTrigger(entry, options));
  if (isForced || inputs.adoptId) return [];

  const removed = fleetOf(view, gpu.fleet?.urn).entries.filter(
    ({ urn, resource }) => memberIndex(urn) >= (gpu.fleet?.size ?? Infinity) && !resource.protect,
  );
  const going = [...own.filter(({ resource }) => resource.delete), ...removed];
  const tokens = going.map(({ token }) => token);
  const taken = view.gpus.flatMap(({ urn, phase, spareId }) =>
    urn === gpu.urn || phase === "failed" ? [] : spareId,
  );
  const isFree = (entry: RentalEntry): boolean => {
    const sharers = goingWith(view, entry).flatMap(({ urn, token }) => (urn === entry.urn ? [] : token));
    return !taken.includes(entry.id) && !otherHolder(view, entry.id, [...tokens, ...sharers]);
  };
  return going.filter(
    (entry) => !isLeftToEngine(entry) && hasInputs(entry, inputs, options) && isFree(entry),
  );
}

/** Whether an entry would be kept under these inputs, as far as the state shows. A secret tier or model is held against the rental later. */
export function hasInputs(entry: RentalEntry, inputs: Inputs, options: EntryOptions = {}): boolean {
  const { id, state, resource } = entry;
  const { tierId = inputs.tierId, rentedGpuModelId } = state;
  const models = containsSecret(resource.outputs.models) ? inputs.models : (state.models ?? []);
  const stored = storedInputs(withDefaults({ ...state, gpuModelId: undefined }));
  const changes = compareInputs({ ...stored, id, tierId, models, rentedGpuModelId }, inputs);
  const isSame = changes.replaces.length + askedToReplace(changes, options).length === 0;
  return isSame && !containsSecret(resource.outputs.generation) && hasTrigger(entry, options);
}

function hasTrigger({ resource }: RentalEntry, { replacementTrigger }: EntryOptions): boolean {
  return isDeepStrictEqual(resource.replacementTrigger ?? undefined, replacementTrigger ?? undefined);
}

/**
 * Which spares are reason enough to replace a GPU that would otherwise stay. A member that won't be serving gives way
 * to a removed member's GPU. Only one that has gone wrong gives way to the very GPU that it was to replace.
 */
export function givesWayTo(
  { action }: Drift,
  condition: Condition | undefined,
  { whenOffline }: Pick<Inputs, "whenOffline">,
  gpu: DeclaredGpu | undefined,
): ((entry: RentalEntry) => boolean) | undefined {
  if (whenOffline === "keep" || action === "replace" || (action === "keep" && !isDown(condition)))
    return undefined;
  if (action === "keep" && condition !== "booting" && condition !== "loading") return () => true;
  return gpu?.fleet && isCurrent;
}

/** A run can fail between taking a spare and deleting its old entry, and the fleet can then grow again. */
export function sharesRental({ gpus }: RunFacts, { urn, fleet }: DeclaredGpu, id: string): boolean {
  return gpus.some(
    (other) => fleet && other.fleet?.urn === fleet.urn && other.urn !== urn && other.current?.id === id,
  );
}
