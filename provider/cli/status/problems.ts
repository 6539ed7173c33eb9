import { sight } from "../../actions/observe";
import * as endpoints from "../../api/endpoints";
import { DAY, parseTime } from "../../base/clock";
import { distinct } from "../../base/collections";
import { attempt, PendraError } from "../../base/errors";
import { pounds } from "../../base/money";
import { listed, sentences } from "../../base/text";
import { kindOf, patternFor } from "../../component/names";
import type { Budget } from "../../core/bill";
import type { Connection } from "../../core/connection";
import { describeEnd, hasEnded, isStopped } from "../../core/rental/status";
import type { Health } from "../../core/serving/health";
import type { Expiry } from "../../core/terms";
import type { Resource } from "../../engine/deployment";
import { driftOf, type DriftSettings } from "../../rules/drift";
import { isCurrent, rentalEntries, type RentalEntry } from "../../state/entries";
import { withDefaults } from "../../state/inputs";
import { fleetUrnOf } from "../stacks/fleets";
import { type LiveRental, LOST_ADVICE, stacksHolding, type Survey } from "../stacks/live";
import { ownerOf } from "../stacks/owners";
import { mapConcurrently } from "../terminal/progress";
import { brief } from "../terminal/table";
import type { GpuStatus, Problem } from "./shape";

export function ownershipTrouble({ ownership, likelyOwner, holders }: LiveRental): string | undefined {
  const details: Record<string, string> = {
    orphan: `No stack that was read holds it.${likelyOwner ? ` Its name points to ${likelyOwner}.` : ""}`,
    lost: `A run that was cut short lost it. ${LOST_ADVICE}`,
    shared:
      stacksHolding(holders).length === 1
        ? "Two members of a fleet hold it. `pulumi up` leaves it to one, and replaces or removes the other."
        : `It is held by ${listed(stacksHolding(holders))}, and a destroy of any would stop it. Remove it from all but one with \`pulumi state delete\`.`,
    replaced: "It has been replaced, and bills until a `pulumi up` succeeds.",
  };
  return details[ownership];
}

/** What is wrong with a live GPU, and what the next `up` does about it. */
export function healthTrouble({ rental, holders: [entry] }: LiveRental, health: Health): string | undefined {
  if (health.condition === "unknown") return `Pendra gives its status as "${rental.status}".`;
  if (entry && isCurrent(entry)) {
    const { action, message } = driftOf({ id: rental.id, rental, health }, settingsOf(entry));
    const isLeft = message && action === "keep" && !entry.resource.inputs.adoptId;
    const inOneUp = fleetUrnOf(entry.urn) ? ", with a --replace for each other sick member of its fleet" : "";
    const advice = `To replace it now, run \`pulumi up --replace ${patternFor(entry.urn)}\`${inOneUp}.`;
    return sentences(withoutId(message), isLeft && advice);
  }
  if (hasEnded(rental)) return `It ${describeEnd(rental)}.`;
  return health.problem && `It is billing, and its worker ${health.problem}.`;
}

function settingsOf({ id, state, resource }: RentalEntry): DriftSettings & Expiry & { id: string } {
  return {
    whenOffline: "replace",
    ...withDefaults(state),
    id,
    adoptId: resource.inputs.adoptId ? id : undefined,
  };
}

/** A problem is shown under its rental's id. */
const withoutId = (message: string = ""): string => message.replace(/^Rental \S+/, "It");

/** The entries that promise a GPU which isn't there. */
export async function findEntriesWithNoGpu(
  connection: Connection,
  { stacks, rentals }: Survey,
): Promise<Problem[]> {
  const problemOf = (
    { id = null, urn }: Pick<Resource, "id" | "urn">,
    detail: string,
    kind: Problem["kind"] = "stopped",
  ): Problem[] => [{ rentalId: id, ...ownerOf(urn), kind, detail }];
  const problems = await mapConcurrently(stacks.flatMap(rentalEntries).filter(isCurrent), async (entry) => {
    const { id, urn, state } = entry;
    if (state.unanswered) return problemOf({ urn }, UNANSWERED, "unanswered");
    const rental = rentals.get(id) ?? (await attempt(connection.callIfKnown(endpoints.rental(id))));
    if (rental instanceof PendraError) return problemOf(entry, rental.message, "unreadable");
    if (rental && !isStopped(rental)) return [];
    // With another key, a 404 doesn't show that the rental has gone.
    if (!rental && !connection.hasIdentity(state.seenBy))
      return problemOf(entry, "Pendra doesn't know it. The stack may use another organisation's key.");
    const settings = settingsOf(entry);
    const drift = driftOf(await sight(connection, settings, rental, async () => entry), settings);
    return drift.action === "replace" ? problemOf(entry, withoutId(drift.message)) : [];
  });
  const unreplaced = stacks
    .flatMap(({ resources }) => resources)
    .filter(({ pendingReplacement, type }) => pendingReplacement && kindOf(type) === "rental");
  return [...problems, ...unreplaced.map((resource) => problemOf(resource, UNREPLACED))].flat();
}

const UNANSWERED = "The request to rent it got no answer. `pulumi up` finds out what became of it.";
const UNREPLACED = "It was stopped ahead of its replacement, which hasn't been rented. `pulumi up` rents it.";
/** Long enough to span a weekend. A budget that lasts longer may yet be saved by an expiry or a quiet night. */
const BUDGET_NOTICE_MS = 3 * DAY;

export function budgetTrouble(
  { budgetRunsOutAt: at, monthlyBudgetGbp: budget }: Budget,
  now: number,
): string[] {
  const leftMs = parseTime(at) - now;
  if (budget === null || !(leftMs < BUDGET_NOTICE_MS)) return [];
  const when = leftMs <= 0 ? "is spent, so" : `runs out in ${brief(leftMs)}, at ${at}. Then`;
  return [
    `The budget of ${pounds(budget)} ${when} Pendra refuses to rent, even a replacement. Raise it in the console.`,
  ];
}

export function tierWarnings(gpus: GpuStatus[]): string[] {
  const served = gpus.flatMap(({ models, tierId }) => models.map((model) => ({ model, tierId })));
  return [...Map.groupBy(served, ({ model }) => model.toLowerCase())].flatMap(([model, places]) => {
    const tiers = distinct(places.flatMap(({ tierId }) => tierId ?? [])).sort();
    if (tiers.length < 2) return [];
    return `${model} is served in several tiers, and a request for it may run in any: ${listed(tiers)}.`;
  });
}
