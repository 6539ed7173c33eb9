import type { Rental } from "../api/schemas/compute";
import { shared } from "../base/async";
import { attempt, PendraError } from "../base/errors";
import { describePrice } from "../base/money";
import type { Reporter } from "../base/reporter";
import { kindOf, parseUrn } from "../component/names";
import type { Connection } from "../core/connection";
import { describeDoubt } from "../core/renting/tracing";
import type { WritableBackend } from "../engine/backend";
import type { Deployment } from "../engine/deployment";
import { knownRentals } from "../rules/holders";
import { describeLeftBehind, type Fate } from "../rules/orders";
import { decideStop } from "../rules/stop";
import { viewOf } from "../rules/view";
import { claimOf } from "../state/claims";
import { ourPendingCreates, rentalEntries } from "../state/entries";
import { stackStateOf } from "../state/snapshot";
import { traceOrders } from "./orders";
import { drainAndStop, type Outcome } from "./stop";

// `recover` settles a stack's open orders with no program, so a lost rental is always stopped and never taken back.

export interface RecoveryOptions {
  stack?: string;
  report: Reporter;
  /** Is asked once, after the plan has been reported. */
  confirm(): Promise<boolean>;
  /** The ids of rentals that other stacks are known to hold. */
  heldElsewhere?: Set<string>;
}

export interface Recovery {
  urn: string;
  rentalId: string | null;
  stopped: boolean;
  /** Nothing is left to do about it. */
  cleared: boolean;
  detail: string;
}

interface Step {
  urn: string;
  isPending: boolean;
  /** A pending create with no claim has none, and proves nothing. */
  fate?: Fate | { outcome: "settled" };
}

/** Our pending creates, and the entries of POSTs that got no answer. */
export function toRecover(stack: Deployment): { urn: string }[] {
  return [...ourPendingCreates(stack), ...rentalEntries(stack).filter(({ state }) => state.unanswered)];
}

/** Stops the stack's lost rentals, and clears the pending creates that have nothing left to prove. */
export async function recoverStack(
  connection: Connection,
  backend: WritableBackend,
  options: RecoveryOptions,
): Promise<Recovery[]> {
  const { stack, report } = options;
  const before = await backend.exportStack(stack);
  if (toRecover(before).length === 0) return [];
  const target = { stack, rootUrn: before.resources.find(({ type }) => type === "pulumi:pulumi:Stack")?.urn };

  await backend.requireNoUpdate(target);
  const [deployment, history] = await Promise.all([backend.exportStack(stack), backend.history(stack)]);
  const view = viewOf(stackStateOf(deployment, history, connection.clock.now()));
  const known = knownRentals(view, options.heldElsewhere);
  const steps = plan(deployment, await traceOrders(connection, view.orders, () => known, options));
  for (const step of steps) report.info(`${parseUrn(step.urn).name}: ${describePlan(step)}`);
  const changesAnything = steps.some(({ fate }) => fate?.outcome === "lost" || fate?.outcome === "settled");
  const declined = "Nothing was changed. To go ahead without being asked, add --yes.";
  if (changesAnything && !(await options.confirm())) return steps.map((step) => resultOf(step, declined));

  // Waiting for a worker, or for an answer, gives an `up` time to take a rental back. Stops share each look at the lock.
  const judge = shared(async () => {
    await backend.requireNoUpdate(target);
    if (idsOf(await backend.exportStack(stack)) === idsOf(deployment)) return decideStop({ kind: "lost" });
    throw new PendraError(
      "The stack has changed since the plan was made, so nothing was stopped. Run this again.",
    );
  });
  const stop = (rental: Rental): Promise<Outcome> =>
    drainAndStop(connection, { ...rental, seenBy: connection.identity, report }, judge);
  const results = await Promise.all(steps.map((step) => carryOut(step, stop)));

  // Pulumi clears a URN's pending creates oldest first, so one that must stay keeps those behind it.
  const pending = results.filter((_, index) => steps[index]?.isPending);
  for (const [index, result] of pending.entries()) {
    if (!result.cleared || pending.slice(0, index).every(({ urn, cleared }) => urn !== result.urn || cleared))
      continue;
    const done = result.stopped ? `rental ${result.rentalId} was stopped, but ` : "";
    result.cleared = false;
    result.detail = `${parseUrn(result.urn).name}: ${done}its pending create was left, because an earlier one must stay.`;
  }
  const cleared = pending.flatMap(({ urn, cleared }) => (cleared ? urn : []));
  await backend.clearPendingCreates(target, cleared);
  return results;
}

const idsOf = ({ resources, pendingCreates }: Deployment): string =>
  [...resources.map(({ id }) => id), pendingCreates.length].join();

/** One step for each of our pending creates, in the state's order, and one for each POST that got no answer. */
function plan(deployment: Deployment, fates: Fate[]): Step[] {
  const pending = ourPendingCreates(deployment).map(({ urn, type, inputs }): Step => {
    const claim = claimOf(inputs)?.id;
    const fate = fates.find(({ order }) => order.keptAs === "pending create" && order.claim === claim);
    const ordersNothing = kindOf(type) !== "rental" || inputs.adoptId != null;
    return { urn, isPending: true, fate: ordersNothing ? { outcome: "settled" } : fate };
  });
  const unanswered = fates.filter(({ order }) => order.keptAs === "entry");
  return [...pending, ...unanswered.map((fate) => ({ urn: fate.order.urn, isPending: false, fate }))];
}

function resultOf({ urn, fate }: Step, detail: string): Recovery {
  const rentalId = fate && "rental" in fate ? fate.rental.id : null;
  return { ...undone(urn, `${parseUrn(urn).name}: ${detail}`), rentalId };
}

export function undone(urn: string, detail: string): Recovery {
  return { urn, rentalId: null, stopped: false, cleared: false, detail };
}

async function carryOut(step: Step, stop: (rental: Rental) => Promise<Outcome>): Promise<Recovery> {
  const { fate, isPending } = step;
  const settled = isPending ? "its pending create was cleared." : "the next up or destroy removes its entry.";
  if (fate?.outcome === "settled") return { ...resultOf(step, settled), cleared: true };
  if (fate?.outcome !== "lost") return resultOf(step, "its order was left in the state.");
  const failure = await attempt(stop(fate.rental));
  return failure instanceof PendraError
    ? resultOf(step, failure.message)
    : { ...resultOf(step, `rental ${fate.rental.id} was stopped.`), stopped: true, cleared: true };
}

function describePlan({ fate }: Step): string {
  switch (fate?.outcome) {
    case undefined:
      return "this pending create has no claim, so it proves nothing. Look for its rental with `npx pulumi-pendra orphans`.";
    case "settled":
      return "this request left no GPU outside the state.";
    case "lost":
      return `rental ${fate.rental.id}, at ${describePrice(fate.rental.pricePerHourGbp)}, was lost by an earlier run. It will be stopped.`;
    case "left behind":
      return describeLeftBehind(fate.order, fate.rental);
    case "in doubt":
      return `a GPU may be billing. ${describeDoubt(fate.doubt)}`;
  }
}
