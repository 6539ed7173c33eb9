import { pick } from "../base/collections";
import { kindOf } from "../component/names";
import { containsSecret, type Properties } from "../component/values";
import type { Deployment, Resource } from "../engine/deployment";
import { claimOf } from "./claims";
import { peekAtState, type ReadinessState, type RentalState } from "./outputs";

/** A rental's entry in an exported state. */
export interface RentalEntry {
  urn: string;
  id: string;
  /** Tells apart two entries that hold the same rental, and outlives a rename. */
  token: string;
  /** Its outputs, and those of its wait, but for the secret ones. */
  state: Partial<RentalState & ReadinessState>;
  /** Whether the state has its wait's entry. A GPU that is kept as stopped gets one even if it was never ready. */
  hasWait: boolean;
  wasReady: boolean;
  resource: Resource;
}

/** The entries that stand for rentals. One that was deleted ahead of its replacement no longer does. */
export function rentalEntries({ resources }: Deployment): RentalEntry[] {
  const waits = new Map(
    resources.filter(({ type }) => kindOf(type) === "wait").map(({ id, outputs }) => [id, outputs]),
  );
  return resources.flatMap((resource) => {
    const { urn, type, id, outputs, pendingReplacement } = resource;
    if (kindOf(type) !== "rental" || !id || pendingReplacement) return [];
    // A killed run can leave the wait's `whenStopped` out of date, so it counts only where a secret hides the rental's.
    const { whenStopped, ...ofWait } = peekAtState(waits.get(id) ?? {});
    const isHidden = containsSecret([outputs.whenStopped, outputs.expireAfter, outputs.expireWhenIdle]);
    const state = { ...ofWait, ...(isHidden && { whenStopped }), ...peekAtState(outputs) };
    const hasWait = waits.has(id);
    return {
      urn,
      id,
      token: tokenOf(resource),
      state,
      hasWait,
      wasReady: hasWait && !state.neverReady,
      resource,
    };
  });
}

/** An entry that isn't has been replaced, and is still to be deleted. */
export const isCurrent = ({ resource }: RentalEntry): boolean => !resource.delete;

export function tokenOf({ urn, id, outputs }: Resource): string {
  // State format 1 has the token among the other outputs.
  return String(((outputs.__pendra ?? outputs) as Properties).token ?? `${urn} ${id}`);
}

/** The entries that hold each rental, by its id. */
export function byRental(entries: RentalEntry[]): Map<string, RentalEntry[]> {
  const answered = entries.filter(({ state }) => !state.unanswered);
  return Map.groupBy(answered, ({ id }) => id);
}

export function ourPendingCreates({ pendingCreates }: Deployment): Resource[] {
  return pendingCreates.filter(({ type }) => kindOf(type));
}

/** The rentals' creates that were cut short, of those that could have sent a POST. An adoption sends none. */
export function claimedCreates(deployment: Deployment): Resource[] {
  return deployment.pendingCreates.filter(
    ({ type, inputs }) => kindOf(type) === "rental" && claimOf(inputs) && inputs.adoptId == null,
  );
}

/** The engine obeys an old entry's options, and runs its hooks only around its own delete. */
export function isLeftToEngine({ resource, state }: RentalEntry): boolean {
  const hasDeleteHook = Object.keys(resource.resourceHooks ?? {}).some((hook) => hook.endsWith("Delete"));
  return Boolean(resource.retainOnDelete || hasDeleteHook || state.unanswered);
}

/** A stack's entries, each replaced one with its successor's expiry. Two organisations' stacks can have the same URNs. */
export function expiryEntries(stack: Deployment): RentalEntry[] {
  const entries = rentalEntries(stack);
  const current = new Map(entries.filter(isCurrent).map((entry) => [entry.urn, entry]));
  return entries.map((entry) => {
    const { state, resource } = current.get(entry.urn) ?? entry;
    return { ...entry, resource, state: { ...entry.state, ...pick(state, "expireAfter", "expireWhenIdle") } };
  });
}
