import { checkExpiry } from "../../actions/expiry";
import { look } from "../../actions/observe";
import { isWanted } from "../../actions/orders";
import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { mapFields } from "../../base/collections";
import { FLEET_TYPE, isSameEntry, parseUrn } from "../../component/names";
import { containsSecret } from "../../component/values";
import type { Connection } from "../../core/connection";
import { needsStopping } from "../../core/rental/status";
import { isDown } from "../../core/serving/condition";
import { membersInService, needsFleetCover } from "../../rules/cover";
import { otherHolder, unexpiredHolder } from "../../rules/holders";
import { type DeclaredGpu, entryOf, type View } from "../../rules/view";
import { isCurrent, type RentalEntry } from "../../state/entries";
import type { Inputs } from "../../state/inputs";
import { type Owner, ownerOf } from "../stacks/owners";
import { holdersOf } from "../stacks/read";
import { traceOpenOrders, viewOfStacks } from "../stacks/unrecorded";
import { mapConcurrently } from "../terminal/progress";
import { type ReadStep, readSteps, type StackPreview } from "./preview";
import { type PricedGpu, priceNewRental } from "./price";

export interface Change extends Owner {
  urn: string;
  action: "add" | "replace" | "remove" | "expire" | "adopt" | "scale";
  /** The GPU that stops billing. */
  stops: PricedGpu | null;
  /** The GPU that starts to. */
  starts: PricedGpu | null;
  notes: string[];
}

const ACTIONS: Record<string, Change["action"]> = { create: "add", replace: "replace", delete: "remove" };

/**
 * What an `up` would start and stop, and what bills now: the stack's rentals, and those that it takes over. A preview
 * leaves out what doesn't change, so the state supplies the rest.
 */
export async function findChanges(
  connection: Connection,
  known: Map<string, Rental>,
  { preview, stack }: StackPreview,
): Promise<{ changes: Change[]; billing: PricedGpu[] }> {
  const steps = readSteps(preview, stack);
  const holders = holdersOf([stack]);
  const before = viewOfStacks(connection, [stack]);
  const view = viewAfter(before, steps);
  // Only a rental that is proved to be this stack's can count as a saving.
  const fates = await traceOpenOrders(connection, view);
  const lost = new Map(
    fates.flatMap((fate) => (fate.outcome === "lost" ? [[fate.rental.id, fate.order]] : [])),
  );
  const live = new Map<string, Rental>();
  const ids = [...holders.keys(), ...lost.keys(), ...steps.flatMap(({ takes }) => takes ?? [])];
  await mapConcurrently(ids, async (id) => {
    const rental = known.get(id) ?? (await connection.callIfKnown(endpoints.rental(id)));
    if (rental && needsStopping(rental)) live.set(id, rental);
  });

  const priced = (rental: Rental): PricedGpu => priceOf(rental, holders.get(rental.id));
  const changes: Change[] = [];
  const begin = (urn: string, action: Change["action"], ...notes: string[]): Change => {
    const change = { ...ownerOf(urn), urn, action, stops: null, starts: null, notes };
    changes.push(change);
    return change;
  };

  for (const { urn, inputs } of steps.filter(({ op }) => op === "update")) {
    const gpu = view.gpus.find((gpu) => gpu.urn === urn);
    const rental = live.get(gpu?.current?.id ?? "");
    if (!rental || !gpu?.current) continue;
    const { isExpired } = await checkExpiry(
      connection,
      rental,
      inputs.values ?? {},
      entryOf(view, gpu.current),
    );
    if (isExpired) gpu.phase = "expired";
    // An update comes before the deletes, so an entry that is going still holds the rental then.
    if (unexpiredHolder({ ...view, going: before.going }, gpu.current)) continue;
    if (isExpired) begin(urn, "expire").stops = priced(rental);
    else if (inputs.unknown.has("expireAfter") || inputs.unknown.has("expireWhenIdle"))
      begin(urn, "expire", "Its expiry is secret or not known yet, so it is counted as running on.");
  }

  const uncovered = await findUncovered(connection, view);
  const stopped = new Set<string>();
  const letGo = (change: Change, id: string): void => {
    const rental = live.get(id);
    const isRetained = holders.get(id)?.every(({ resource }) => resource.retainOnDelete);
    if (!rental) change.notes.push("The old GPU has already stopped, so nothing is saved.");
    else if (otherHolder(view, id) || stopped.has(id)) change.notes.push("Another entry holds the same GPU.");
    else if (isRetained) change.notes.push("retainOnDelete leaves the old GPU billing.");
    else if (uncovered.has(id))
      change.notes.push("The `up` keeps the old GPU, and fails, while a member that stays isn't serving.");
    else change.stops = priced(rental);
    if (change.stops) stopped.add(id);
  };

  for (const { op, urn, oldId, inputs, takes } of steps) {
    const action = ACTIONS[op];
    if (!action || (action === "remove" && !oldId)) continue;
    const change = begin(urn, action === "add" && inputs.values?.adoptId ? "adopt" : action);
    if (oldId && holders.has(oldId)) letGo(change, oldId);
    if (action === "remove") continue;

    const [own] = [...lost].flatMap(([id, order]) => (isSameEntry(order.urn, urn) && live.get(id)) || []);
    const isKnown = inputs.values && inputs.unknown.size === 0;
    if (inputs.values?.adoptId) change.notes.push("The GPU that it adopts is billing already.");
    else if (takes)
      change.notes.push("It keeps a GPU that is serving and would otherwise be stopped, and rents nothing.");
    else if (own && isKnown && (await isWanted(connection, own, inputs.values as Inputs))) {
      lost.delete(own.id);
      change.notes.push("It takes back a GPU that an earlier run lost, which is billing already.");
    } else {
      const { gpu, notes } = await priceNewRental(connection, inputs);
      change.starts = gpu;
      change.notes.push(...notes);
    }
  }

  for (const { id, urn, resource } of before.entries)
    if (resource.delete && live.has(id)) letGo(begin(urn, "remove", "An earlier run replaced it."), id);
  for (const [id, { urn }] of [...lost].filter(([id]) => live.has(id))) {
    const change = begin(urn, "remove", "An earlier run lost it.");
    // With no GPU in the program or the state, an `up` never starts the provider.
    if (steps.length > 0 || stack.resources.length > 0) letGo(change, id);
    else change.notes.push("This `up` won't stop it, so first run `npx pulumi-pendra recover`.");
  }
  const places = new Map(steps.map(({ urn }, index) => [urn, index]));
  changes.sort((a, b) => (places.get(a.urn) ?? steps.length) - (places.get(b.urn) ?? steps.length));
  return { changes, billing: [...live.values()].map(priced) };
}

/** The view that the `up` will have when it comes to its deletes. */
function viewAfter(before: View, steps: ReadStep[]): View {
  const byOldUrn = new Map(steps.map((step) => [step.oldId && step.oldState?.urn, step]));
  const gpus = steps
    .filter(({ op }) => op === "create" || op === "replace")
    .map(({ urn, takes }): DeclaredGpu => ({ urn, phase: "planned", adoptId: takes }));
  const going = new Set<string>();
  for (const entry of before.entries) {
    const { op = "update", urn = entry.urn } = byOldUrn.get(entry.urn) ?? {};
    const parent = entry.resource.parent ?? "";
    const fleet = parseUrn(parent).type === FLEET_TYPE ? { urn: parent, size: Infinity } : undefined;
    if (!isCurrent(entry) || op !== "update") going.add(entry.token);
    else gpus.push({ urn, phase: "kept", previous: entry, current: entry, fleet });
  }
  return { ...before, gpus, going };
}

/** The ids of the GPUs that are going, and that their fleets won't cover as things stand. */
async function findUncovered(connection: Connection, view: View): Promise<Set<string>> {
  const going = view.entries.filter(({ token }) => view.going.has(token));
  const uncovered = new Set<string>();
  for (const [fleetUrn, entries] of Map.groupBy(going, ({ resource }) => resource.parent)) {
    const members = membersInService(view, fleetUrn).map(({ current }) => ({
      id: current?.id ?? "",
      trustedInList: true,
    }));
    const conditions = [...(await look(connection, members)).values()];
    // A member that has ended and isn't replaced is kept as stopped, and is no part of the cover.
    if (!conditions.some((condition) => isDown(condition) && condition !== "ended")) continue;
    for (const [id, condition] of await look(connection, entries))
      if (needsFleetCover(condition)) uncovered.add(id);
  }
  return uncovered;
}

/** An estimate may be posted in public, so what the stack keeps secret isn't taken from Pendra instead. */
function priceOf(rental: Rental, entries: RentalEntry[] = []): PricedGpu {
  const { id, gpuModelId = null, requestedTierId = null, pricePerHourGbp: price = null } = rental;
  const unlessSecret = (value: string | null, name: string): string | null =>
    entries.some(({ resource }) => containsSecret(resource.outputs[name])) ? null : value;
  const shown = mapFields({ gpuModelId, tierId: requestedTierId }, unlessSecret);
  return { rentalId: id, ...shown, perHourGbp: price, mostPerHourGbp: price } as PricedGpu;
}
