import { sight } from "../../actions/observe";
import * as endpoints from "../../api/endpoints";
import { MINUTE, parseTime } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import { groupBy } from "../../base/group-by";
import { pounds } from "../../base/money";
import { listed } from "../../base/text";
import { kindOf } from "../../component/names";
import type { Connection } from "../../core/connection";
import { describeEnd, hasEnded, isStopped } from "../../core/rental/status";
import type { Health } from "../../core/serving/health";
import type { Expiry } from "../../core/terms";
import { driftOf, type DriftSettings } from "../../rules/drift";
import { rentalEntries, type RentalEntry } from "../../state/entries";
import { withDefaults } from "../../state/inputs";
import { readIfKnown } from "../organisation/inventory";
import type { Budget } from "../organisation/monthly";
import { type LiveRental, LOST_ADVICE, stacksHolding, type Survey } from "../stacks/live";
import { ownerOf } from "../stacks/owners";
import type { Stack } from "../stacks/read";
import { mapConcurrently } from "../terminal/concurrently";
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
  if (!entry || entry.resource.delete)
    return hasEnded(rental)
      ? `It ${describeEnd(rental)}.`
      : health.problem && `It is billing, and its worker ${health.problem}.`;
  const sighting = {
    id: rental.id,
    rental,
    health,
    expiry: { isExpired: false as const },
    failedItsWait: false,
  };
  return withoutId(driftOf(sighting, settingsOf(entry)).message);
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
  const entries = stacks.flatMap(rentalEntries).filter(({ resource }) => !resource.delete);
  const problems = await mapConcurrently(entries, async (entry): Promise<Problem[]> => {
    const { id, urn, state } = entry;
    if (state.unanswered) {
      const detail = "The request to rent it got no answer. `pulumi up` finds out what became of it.";
      return [{ rentalId: null, ...ownerOf(urn), kind: "unanswered", detail }];
    }
    const problem = { rentalId: id, ...ownerOf(urn), kind: "stopped" as const };
    const rental = rentals.get(id) ?? (await attempt(readIfKnown(connection, endpoints.rental(id))));
    if (rental instanceof PendraError) return [{ ...problem, kind: "unreadable", detail: rental.message }];
    if (rental && !isStopped(rental)) return [];
    // With another key, a 404 doesn't show that the rental has gone.
    const detail = "Pendra doesn't know it. The stack may use another organisation's key.";
    if (!rental && !connection.client.hasIdentity(state.seenBy)) return [{ ...problem, detail }];
    const settings = settingsOf(entry);
    const { action, message } = driftOf(
      await sight(connection, settings, rental, async () => entry),
      settings,
    );
    return action === "replace" ? [{ ...problem, detail: withoutId(message) }] : [];
  });
  return [...problems.flat(), ...stacks.flatMap(findUnreplaced)];
}

/** The entries whose GPU was stopped ahead of a replacement that hasn't been made. */
function findUnreplaced({ resources }: Stack): Problem[] {
  const detail = "It was stopped ahead of its replacement, which hasn't been rented. `pulumi up` rents it.";
  return resources
    .filter(({ type, pendingReplacement }) => pendingReplacement && kindOf(type) === "rental")
    .map(({ id, urn }) => ({ rentalId: id ?? null, ...ownerOf(urn), kind: "stopped", detail }));
}

/** Long enough to span a weekend. A budget that lasts longer may yet be saved by an expiry or a quiet night. */
const BUDGET_NOTICE_MS = 3 * 24 * 60 * MINUTE;

export function budgetTrouble(
  { budgetRunsOutAt, monthToDateGbp, monthlyBudgetGbp }: Budget,
  now: number,
): string[] {
  const leftMs = parseTime(budgetRunsOutAt) - now;
  if (monthlyBudgetGbp === null || !(leftMs < BUDGET_NOTICE_MS)) return [];
  const when =
    monthToDateGbp >= monthlyBudgetGbp
      ? "is spent, so"
      : `runs out in ${brief(leftMs)}, at ${budgetRunsOutAt}. Then`;
  return [
    `The budget of ${pounds(monthlyBudgetGbp)} ${when} Pendra refuses to rent, even a replacement. Raise it in the console.`,
  ];
}

export function tierWarnings(gpus: GpuStatus[]): string[] {
  const served = gpus.flatMap(({ models, tierId }) =>
    tierId ? models.map((model) => ({ model, tierId })) : [],
  );
  return [...groupBy(served, ({ model }) => model.toLowerCase())].flatMap(([model, places]) => {
    const tiers = [...new Set(places.map(({ tierId }) => tierId))].sort();
    return tiers.length > 1
      ? `${model} is served in several tiers, and a request for it may run in any: ${listed(tiers)}.`
      : [];
  });
}
