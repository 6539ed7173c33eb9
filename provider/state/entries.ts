import { SECOND } from "../base/clock";
import { kindOf } from "../component/names";
import type { KnownRentals, UnansweredOrder } from "../core/renting/tracing";
import type { Deployment, Resource, Update } from "../engine/deployment";
import { claimOf } from "./claims";
import { inputSchema } from "./inputs";
import { peekAtState, type ReadinessState, type RentalState } from "./outputs";

/** A rental's entry in an exported state. */
export interface RentalEntry {
  urn: string;
  id: string;
  /** Its outputs, and those of its wait, but for the secret ones. */
  state: Partial<RentalState & ReadinessState>;
  /** Whether the state has its wait's entry. A GPU that is kept as stopped gets one even if it was never ready. */
  hasWait: boolean;
  wasReady: boolean;
  resource: Resource;
}

/** An order that a run may have sent, and whose rental no entry was made for. */
export interface OpenOrder extends UnansweredOrder {
  urn: string;
}

export interface PendingOrder extends OpenOrder {
  /** It has been dealt with, so it must never stop or take a GPU. */
  isSpent: boolean;
}

/** The entries that stand for rentals. One that was deleted ahead of its replacement no longer does. */
export function rentalEntries({ resources }: Deployment): RentalEntry[] {
  const waits = new Map(
    resources.filter(({ type }) => kindOf(type) === "wait").map(({ id, outputs }) => [id, outputs]),
  );
  return resources.flatMap((resource) => {
    const { urn, type, id, outputs, pendingReplacement } = resource;
    if (kindOf(type) !== "rental" || !id || pendingReplacement) return [];
    const state = { ...peekAtState(waits.get(id) ?? {}), ...peekAtState(outputs) };
    const hasWait = waits.has(id);
    return [{ urn, id, state, hasWait, wasReady: hasWait && !state.neverReady, resource }];
  });
}

/** The entries that hold each rental, by its id. */
export function byRental(entries: RentalEntry[]): Map<string, RentalEntry[]> {
  const holders = new Map<string, RentalEntry[]>();
  for (const entry of entries.filter(({ state }) => !state.unanswered))
    holders.set(entry.id, [...(holders.get(entry.id) ?? []), entry]);
  return holders;
}

export function knownFrom(stored: RentalEntry[]): KnownRentals {
  const held = new Set(stored.map(({ id }) => id));
  const adopted = new Set(stored.filter(({ state }) => state.adopted).map(({ id }) => id));
  return { holds: (id) => held.has(id), adopts: (id) => adopted.has(id) };
}

/** The order that an entry stands for, if its POST got no answer. */
export function unansweredOrder(urn: string, state: Partial<RentalState>): OpenOrder | undefined {
  const { claim, seenBy, unanswered, rentedGpuModelId, tierId, models } = state;
  if (!claim || !unanswered) return undefined;
  return {
    urn,
    claim,
    seenBy,
    ...unanswered,
    tierId,
    models,
    gpuModelId: rentedGpuModelId ? [rentedGpuModelId] : undefined,
  };
}

export function ourPendingCreates({ pendingCreates }: Deployment): Resource[] {
  return pendingCreates.filter(({ type }) => kindOf(type));
}

/** The rentals' creates that were cut short, of those that could have sent a POST with a claim. */
export function claimedCreates(deployment: Deployment): Resource[] {
  return deployment.pendingCreates.filter(({ type, inputs }) => kindOf(type) === "rental" && claimOf(inputs));
}

/** The stack and a GPU's two entries. The history doesn't count default providers. */
const FEWEST_RESOURCES_WITH_A_GPU = 3;

/** `now` must be a time by which the runs that left these had ended. */
export function pendingOrders(deployment: Deployment, history: Update[], now: number): PendingOrder[] {
  const rentals = rentalEntries(deployment);
  const held = new Set(rentals.map(({ state }) => state.claim));
  const pending = claimedCreates(deployment);
  const providers = new Set(
    [...rentals.map(({ resource }) => resource), ...pending].map(({ provider }) => provider),
  );
  return pending.flatMap(({ urn, inputs, provider }) => {
    const claim = claimOf(inputs);
    if (!claim) return [];
    const later = history.filter(({ startTime }) => Date.parse(startTime) > claim.at);
    const { gpuModelId, tierId, models } = inputSchema.shape;
    return {
      urn,
      claim: claim.id,
      seenBy: claim.seenBy,
      sendersRentals:
        providers.size > 1
          ? rentals.flatMap(({ id, resource }) => (resource.provider === provider ? [id] : []))
          : undefined,
      // A secret input is encrypted here, and then matches any rental.
      gpuModelId: gpuModelId.safeParse(inputs.gpuModelId).data,
      tierId: tierId.safeParse(inputs.tierId).data,
      models: models.safeParse(inputs.models).data,
      earliest: claim.at,
      // The history rounds its times down to whole seconds.
      latest: Math.min(
        Math.max(now, claim.at),
        ...later.map(({ startTime }) => Date.parse(startTime) + SECOND),
      ),
      // An adoption orders nothing.
      isSpent: inputs.adoptId != null || held.has(claim.id) || later.some(couldHaveSettled),
    };
  });
}

function couldHaveSettled({ kind, result, resourceChanges }: Update): boolean {
  const resources = Object.values(resourceChanges ?? {}).reduce((sum, count) => sum + count, 0);
  // An `up` with no GPU in it never started the provider.
  return (
    kind === "update" &&
    result === "succeeded" &&
    !(resourceChanges && resources < FEWEST_RESOURCES_WITH_A_GPU)
  );
}
