import { mapFields, pick } from "../base/collections";
import type { PendraError } from "../base/errors";
import { kindOf } from "../component/names";
import type { UnansweredOrder } from "../core/renting/tracing";
import type { Deployment, Resource, Update } from "../engine/deployment";
import { claimOf, isSpentBy } from "./claims";
import { claimedCreates, rentalEntries, type RentalEntry, tokenOf } from "./entries";
import { inputSchema } from "./inputs";
import type { RentalState } from "./outputs";

/** An order that an earlier run may have sent, and whose rental no entry was made for. */
export interface OpenOrder extends UnansweredOrder {
  urn: string;
  /** A killed run leaves a pending create, and a POST that got no answer leaves an entry. */
  keptAs: "pending create" | "entry";
  /** It has been dealt with, so it must never stop or take a GPU. */
  isSpent?: boolean;
}

/** What a stack's state holds of ours. */
export interface StackState {
  entries: RentalEntry[];
  orders: OpenOrder[];
  /** The token of every rental's entry, with those that were deleted ahead of a replacement. */
  tokens: Set<string>;
  /** The tokens of the entries that the engine is deleting at this moment. */
  deleting: Set<string>;
}

/** A stack's state, or the reason why it couldn't be read. It is never taken for an empty one. */
export type Snapshot = StackState | PendraError;

/** `now` is a time by which the runs that left the orders had ended. The history is needed for `claimedCreates`. */
export function stackStateOf(deployment: Deployment, history: Update[], now: number): StackState {
  const entries = rentalEntries(deployment);
  const tokensOf = (resources: Resource[] = []): Set<string> =>
    new Set(resources.filter(({ type }) => kindOf(type) === "rental").map(tokenOf));
  const orders = [
    ...entries.flatMap(({ urn, state }) => unansweredOrder(urn, state, now) ?? []),
    ...pendingOrders(claimedCreates(deployment), entries, history, now),
  ];
  return {
    entries,
    orders,
    tokens: tokensOf(deployment.resources),
    deleting: tokensOf(deployment.pendingDeletes),
  };
}

/** The order that an entry stands for, if its POST got no answer. */
export function unansweredOrder(
  urn: string,
  state: Partial<RentalState>,
  sentBy: number,
): OpenOrder | undefined {
  const { claim, seenBy, unanswered, rentedGpuModelId, tierId, models } = state;
  if (!claim || !unanswered) return undefined;
  const gpuModelId = rentedGpuModelId ? [rentedGpuModelId] : undefined;
  return { urn, keptAs: "entry", claim, seenBy, ...unanswered, sentBy, tierId, models, gpuModelId };
}

function pendingOrders(
  pending: Resource[],
  entries: RentalEntry[],
  history: Update[],
  now: number,
): OpenOrder[] {
  const held = new Set(entries.map(({ state }) => state.claim));
  const resources = entries.map(({ resource }) => resource);
  const hasSeveralProviders = new Set([...resources, ...pending].map(({ provider }) => provider)).size > 1;
  const terms = pick(inputSchema.shape, "gpuModelId", "tierId", "models");
  return pending.flatMap(({ urn, inputs, provider }) => {
    const claim = claimOf(inputs);
    if (!claim) return [];
    const sameProvider = entries.filter(({ resource }) => resource.provider === provider);
    return {
      urn,
      keptAs: "pending create",
      isSpent: held.has(claim.id) || isSpentBy(history, claim),
      claim: claim.id,
      seenBy: claim.seenBy,
      // Several providers may mean several organisations.
      sameOrganisation: hasSeveralProviders ? sameProvider.map(({ id }) => id) : undefined,
      // A secret input is encrypted here, and then matches any rental.
      ...mapFields(terms, (schema, name) => schema.safeParse(inputs[name]).data),
      earliest: claim.pendraTime ?? claim.at,
      sentBy: now,
    };
  });
}
