import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { PendraError } from "../../base/errors";
import { rentalId } from "../../base/ids";
import { isSameEntry } from "../../component/names";
import { containsSecret } from "../../component/values";
import type { Connection } from "../../core/connection";
import { needsStopping } from "../../core/rental/status";
import { findMismatch } from "../../core/renting/adoption";
import { checkExpiry } from "../../actions/expiry";
import { rentalEntries, type RentalEntry } from "../../state/entries";
import type { Inputs } from "../../state/inputs";
import { readIfKnown } from "../organisation/inventory";
import { type Owner, ownerOf } from "../stacks/owners";
import { holdersOf, type Stack, stackNameOf } from "../stacks/read";
import { findUnrecorded } from "../stacks/unrecorded";
import { mapConcurrently } from "../terminal/concurrently";
import type { Preview, Step } from "./preview";
import { inputsOf, type PricedGpu, priceNewRental } from "./price";

export interface Change extends Owner {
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
  const lost = await findUnrecorded(connection, [stack]);
  const steps = preview.steps
    .filter(({ op }) => op in ACTIONS || op === "update")
    .map((step) => ({ ...step, inputs: inputsOf(step), oldId: heldId(step, deletedEarly) }));
  const adoptedBy = ({ op, inputs }: (typeof steps)[number]): string | undefined =>
    op !== "update" && inputs.values?.adoptId ? rentalId(inputs.values.adoptId) : undefined;

  const live = new Map<string, Rental>();
  await mapConcurrently(
    [...holders.keys(), ...lost.keys(), ...steps.flatMap((step) => adoptedBy(step) ?? [])],
    async (id) => {
      const rental = known.get(id) ?? (await readIfKnown(connection, endpoints.rental(id)));
      if (rental && needsStopping(rental)) live.set(id, rental);
    },
  );

  // How many entries hold each rental once the `up` is over.
  const staying = new Map(
    [...holders].map(([id, entries]) => [id, entries.filter(({ resource }) => !resource.delete).length]),
  );
  const retained = new Set(
    rentalEntries(stack)
      .filter(({ resource }) => resource.delete && resource.retainOnDelete)
      .map(({ id }) => id),
  );
  for (const step of steps) {
    const adopted = adoptedBy(step);
    if (adopted) staying.set(adopted, (staying.get(adopted) ?? 0) + 1);
    if (!step.oldId || step.op === "update") continue;
    staying.set(step.oldId, (staying.get(step.oldId) ?? 0) - 1);
    if (step.oldState?.retainOnDelete) retained.add(step.oldId);
  }

  const priced = (rental: Rental): PricedGpu => priceOf(rental, holders.get(rental.id));
  const stopped = new Set<string>();
  const letGo = (change: Change, id: string): void => {
    const rental = live.get(id);
    if (!rental) change.notes.push("The old GPU has already stopped, so nothing is saved.");
    else if (staying.get(id) || stopped.has(id)) change.notes.push("Another entry holds the same GPU.");
    else if (retained.has(id)) change.notes.push("retainOnDelete leaves the old GPU billing.");
    else change.stops = priced(rental);
    if (change.stops) stopped.add(id);
  };
  const changes: Change[] = [];
  const begin = (urn: string, action: Change["action"], ...notes: string[]): Change => {
    const change = { ...ownerOf(urn), action, stops: null, starts: null, notes };
    changes.push(change);
    return change;
  };

  for (const step of steps) {
    const { op, urn, oldId, inputs } = step;
    const action = ACTIONS[op];
    if (!action) {
      const rental = live.get(oldId ?? "");
      if (!rental || staying.get(rental.id) !== 1) continue;
      if ((await checkExpiry(connection, rental, inputs.values ?? {})).isExpired)
        begin(urn, "expire").stops = priced(rental);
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
    if (adoptedBy(step)) {
      if (action === "add") change.action = "adopt";
      change.notes.push("The GPU that it adopts is billing already.");
    } else if (
      lostRental &&
      inputs.values &&
      inputs.unknown.size === 0 &&
      !(await findMismatch(connection, lostRental, inputs.values as Inputs))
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
    if (!live.has(id) || staying.get(id)) continue;
    const change = begin(urn, "remove", "An earlier run lost it.");
    if (settlesLost) letGo(change, id);
    else change.notes.push("This `up` won't stop it, so first run `npx pulumi-pendra recover`.");
  }
  return { stack: stackNameOf(preview.urn), changes, billing: [...live.values()].map(priced) };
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
