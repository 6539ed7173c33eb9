import { checkExpiry } from "../../actions/expiry";
import { look } from "../../actions/observe";
import { isWanted } from "../../actions/orders";
import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { PendraError } from "../../base/errors";
import { rentalId } from "../../base/ids";
import type { InputNotes } from "../../component/declaration";
import { FLEET_TYPE, isSameEntry, parseUrn } from "../../component/names";
import { containsSecret } from "../../component/values";
import type { Connection } from "../../core/connection";
import { needsStopping } from "../../core/rental/status";
import { isDown } from "../../core/serving/condition";
import { membersInService, needsFleetCover } from "../../rules/cover";
import { otherHolder, unexpiredHolder } from "../../rules/holders";
import { type DeclaredGpu, entryOf, type View } from "../../rules/view";
import { rentalEntries, type RentalEntry } from "../../state/entries";
import type { Inputs, ReadInputs } from "../../state/inputs";
import { readIfKnown } from "../organisation/inventory";
import { type Owner, ownerOf } from "../stacks/owners";
import { holdersOf, type Stack, stackNameOf } from "../stacks/read";
import { traceOpenOrders, viewOfStacks } from "../stacks/unrecorded";
import { mapConcurrently } from "../terminal/concurrently";
import type { Preview, Step } from "./preview";
import { inputsOf, type PricedGpu, priceNewRental } from "./price";

export interface Change extends Owner {
  urn: string;
  action: "add" | "replace" | "remove" | "expire" | "adopt";
  /** The GPU that stops billing. */
  stops: PricedGpu | null;
  /** The GPU that starts to. */
  starts: PricedGpu | null;
  notes: string[];
}

export interface StackChanges {
  stack: string;
  changes: Change[];
  /** The rentals that bill now: those of the stack, and those that it takes over. */
  billing: PricedGpu[];
}

const ACTIONS: Record<string, Change["action"]> = { create: "add", replace: "replace", delete: "remove" };

/** What an `up` would start and stop. A preview leaves out what doesn't change, so the state supplies the rest. */
export async function findChanges(
  connection: Connection,
  known: Map<string, Rental>,
  preview: Preview,
  stack: Stack,
): Promise<StackChanges> {
  const deletedEarly = new Set(
    stack.resources.filter((entry) => entry.pendingReplacement).map(({ urn, id }) => `${urn} ${id}`),
  );
  requireSameState(preview, stack, deletedEarly);
  const holders = holdersOf([stack]);
  const before = viewOfStacks(connection, [stack]);
  const steps = preview.steps
    .filter(({ op }) => op in ACTIONS || op === "update")
    .map((step) => ({ ...step, inputs: inputsOf(step.newState?.inputs), oldId: heldId(step, deletedEarly) }));
  const view = viewAfter(before, steps);
  // Only a rental that is proved to be this stack's can count as a saving.
  const fates = await traceOpenOrders(connection, view);
  const lost = new Map(
    fates.flatMap((fate) => (fate.outcome === "lost" ? [[fate.rental.id, fate.order]] : [])),
  );

  const live = new Map<string, Rental>();
  await mapConcurrently(
    [...holders.keys(), ...lost.keys(), ...steps.flatMap((step) => takenBy(step) ?? [])],
    async (id) => {
      const rental = known.get(id) ?? (await readIfKnown(connection, endpoints.rental(id)));
      if (rental && needsStopping(rental)) live.set(id, rental);
    },
  );

  const priced = (rental: Rental): PricedGpu => priceOf(rental, holders.get(rental.id));
  const stopped = new Set<string>();
  const expiring = new Set<string>();
  for (const { op, urn, oldId = "", inputs } of steps) {
    const rental = op === "update" && live.get(oldId);
    const entry = entryOf(view, view.gpus.find((gpu) => gpu.urn === urn)?.current);
    if (rental && (await checkExpiry(connection, rental, inputs.values ?? {}, entry)).isExpired)
      expiring.add(urn);
  }
  const staying = view.gpus.filter(({ urn }) => !expiring.has(urn));
  const uncovered = await findUncovered(connection, { ...view, gpus: staying });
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
  const changes: Change[] = [];
  const begin = (urn: string, action: Change["action"], ...notes: string[]): Change => {
    const change = { ...ownerOf(urn), urn, action, stops: null, starts: null, notes };
    changes.push(change);
    return change;
  };

  for (const step of steps) {
    const { op, urn, oldId, inputs } = step;
    const action = ACTIONS[op];
    if (!action) {
      const rental = live.get(oldId ?? "");
      const gpu = view.gpus.find((gpu) => gpu.urn === urn);
      if (!rental || !gpu?.current) continue;
      const isExpired = expiring.has(urn);
      if (isExpired) gpu.phase = "expired";
      // An update comes before the deletes, so an entry that is going still holds the rental then.
      if (unexpiredHolder({ ...view, going: before.going }, gpu.current)) continue;
      if (isExpired) begin(urn, "expire").stops = priced(rental);
      else if (inputs.unknown.has("expireAfter") || inputs.unknown.has("expireWhenIdle"))
        begin(urn, "expire", "Its expiry is secret or not known yet, so it is counted as running on.");
      continue;
    }
    if (action === "remove" && !oldId) continue;
    const change = begin(urn, action);
    if (oldId && holders.has(oldId)) letGo(change, oldId);
    if (action === "remove") continue;

    const lostRental = [...lost].flatMap(
      ([id, order]) => (isSameEntry(order.urn, urn) && live.get(id)) || [],
    )[0];
    if (inputs.values?.adoptId) {
      if (action === "add") change.action = "adopt";
      change.notes.push("The GPU that it adopts is billing already.");
    } else if (takenBy(step)) {
      change.notes.push("It keeps a GPU that is serving and would otherwise be stopped, and rents nothing.");
    } else if (
      lostRental &&
      inputs.values &&
      inputs.unknown.size === 0 &&
      (await isWanted(connection, lostRental, inputs.values as Inputs))
    ) {
      lost.delete(lostRental.id);
      change.notes.push("It takes back a GPU that an earlier run lost, which is billing already.");
    } else {
      const { gpu, note } = await priceNewRental(connection, inputs);
      change.starts = gpu;
      if (note) change.notes.push(note);
    }
  }

  for (const { id, urn, resource } of rentalEntries(stack))
    if (resource.delete && live.has(id)) letGo(begin(urn, "remove", "An earlier run replaced it."), id);
  // With no GPU in the program or the state, an `up` never starts the provider.
  const settlesLost = steps.length > 0 || stack.resources.length > 0;
  for (const [id, { urn }] of lost) {
    if (!live.has(id)) continue;
    const change = begin(urn, "remove", "An earlier run lost it.");
    if (settlesLost) letGo(change, id);
    else change.notes.push("This `up` won't stop it, so first run `npx pulumi-pendra recover`.");
  }
  return { stack: stackNameOf(preview.urn), changes, billing: [...live.values()].map(priced) };
}

type ReadStep = Step & { inputs: ReadInputs; oldId?: string };

/** The rental that a create takes in place of renting: by `adoptId`, or as a spare. */
function takenBy({ op, inputs, newState }: ReadStep): string | undefined {
  const id = inputs.values?.adoptId ?? (newState?.inputs?.pendra as InputNotes | undefined)?.keeps;
  return op !== "update" && id ? rentalId(id) : undefined;
}

/** The view that the `up` will have when it comes to its deletes. */
function viewAfter(before: View, steps: ReadStep[]): View {
  const byOldUrn = new Map(steps.map((step) => [step.oldId && step.oldState?.urn, step]));
  const gpus = steps
    .filter(({ op }) => op === "create" || op === "replace")
    .map((step): DeclaredGpu => ({ urn: step.urn, phase: "planned", adoptId: takenBy(step) }));
  const going = new Set<string>();
  for (const { id, token, urn, resource } of before.entries) {
    const step = byOldUrn.get(urn);
    const parent = resource.parent ?? "";
    const fleet = parseUrn(parent).type === FLEET_TYPE ? { urn: parent, size: Infinity } : undefined;
    if (resource.delete || (step && step.op !== "update")) going.add(token);
    else
      gpus.push({
        urn: step?.urn ?? urn,
        phase: "kept",
        previous: { id, token },
        current: { id, token },
        fleet,
      });
  }
  return { ...before, gpus, going };
}

/** The ids of the GPUs that are going, and that their fleets won't cover as things stand. */
async function findUncovered(connection: Connection, view: View): Promise<Set<string>> {
  const going = view.entries.filter(({ token }) => view.going.has(token));
  const uncovered = new Set<string>();
  for (const fleetUrn of new Set(going.map(({ resource }) => resource.parent))) {
    const members = membersInService(view, fleetUrn).flatMap(({ current }) => current ?? []);
    const conditions = await look(
      connection,
      members.map(({ id }) => ({ id, trustedInList: true })),
    );
    // A member that has ended and isn't replaced is kept as stopped, and is no part of the cover.
    if (![...conditions.values()].some((condition) => isDown(condition) && condition !== "ended")) continue;
    for (const [id, condition] of await look(
      connection,
      going.filter(({ resource }) => resource.parent === fleetUrn),
    ))
      if (needsFleetCover(condition)) uncovered.add(id);
  }
  return uncovered;
}

/**
 * The rental that a step's entry holds now. Only the state can say that the entry has already been deleted ahead
 * of its replacement, since a preview marks it so as it goes.
 */
function heldId({ op, oldState }: Step, deletedEarly: Set<string>): string | undefined {
  if (!oldState?.id || (op !== "replace" && oldState.delete)) return undefined;
  return deletedEarly.has(`${oldState.urn} ${oldState.id}`) ? undefined : oldState.id;
}

function requireSameState(preview: Preview, stack: Stack, deletedEarly: Set<string>): void {
  const name = stackNameOf(preview.urn);
  if (stack.name && stack.name !== name)
    throw new PendraError(
      `The preview is of ${name}, and the state is of ${stack.name}. Name the preview's stack with --stack.`,
    );
  const entries = rentalEntries(stack).filter(({ resource }) => !resource.delete);
  const [ids, urns] = [new Set(entries.map(({ id }) => id)), new Set(entries.map(({ urn }) => urn))];
  // With --refresh, one preview can drop a stopped GPU's entry and create it again.
  for (const { op, urn } of preview.steps) if (op === "delete" || op === "refresh") urns.delete(urn);
  const isStale = (step: Step): boolean => {
    const id = heldId(step, deletedEarly);
    return id ? !ids.has(id) : step.op === "create" && urns.has(step.urn);
  };
  if (preview.steps.some(isStale))
    throw new PendraError(
      `The stack ${name} has changed since this preview was made. Run the preview again.`,
    );
}

/** An estimate may be posted in public, so what the stack keeps secret isn't taken from Pendra instead. */
function priceOf(rental: Rental, entries: RentalEntry[] = []): PricedGpu {
  const { id, gpuModelId = null, requestedTierId = null, pricePerHourGbp = null } = rental;
  const isSecret = (name: string): boolean =>
    entries.some(({ resource }) => containsSecret(resource.outputs[name]));
  return {
    rentalId: id,
    gpuModelId: isSecret("gpuModelId") ? null : gpuModelId,
    tierId: isSecret("tierId") ? null : requestedTierId,
    perHourGbp: pricePerHourGbp,
    mostPerHourGbp: pricePerHourGbp,
  };
}
