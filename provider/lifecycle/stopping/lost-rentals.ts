import { isDeepStrictEqual } from "node:util";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import type { Reporter } from "../../base/reporter";
import { isSameEntry, parseUrn } from "../../component/names";
import { billingOf, RentalError } from "../../core/rental/failures";
import { hasEnded, isStopped } from "../../core/rental/status";
import { findMismatch } from "../../core/renting/adoption";
import { describeDoubt, type Finding, type KnownRentals, traceOrder } from "../../core/renting/tracing";
import { DEFAULT_DRAIN_SECONDS } from "../../core/stopping/drain";
import type { Terms } from "../../core/terms";
import { engineGone } from "../../engine/shutdown";
import { knownFrom, type OpenOrder, unansweredOrder } from "../../state/entries";
import { type Holding, holdingOf } from "../journal";
import type { Run } from "../run";
import { stopIfAllowed } from "./stop";

// A rental is lost when a run ordered it and recorded no id: the run was killed, or its POST got no answer.

/** How long another provider of the stack gets to start, and show that it will settle an order itself. */
const OTHER_PROVIDER_STARTS_MS = 15 * SECOND;

export interface TakenBack {
  rental: Rental;
  claim: string;
}

/** The orders of earlier runs that may each have a rental which no entry holds. */
async function openOrders(run: Run): Promise<OpenOrder[]> {
  const { orders } = await run.stack.atStart();
  return orders.filter(({ isSpent }) => !isSpent);
}

/** Those, and the unanswered POSTs that have entries of their own. */
async function earlierOrders(run: Run): Promise<OpenOrder[]> {
  const { rentals } = await run.stack.atStart();
  return [
    ...rentals.flatMap(({ urn, state }) => unansweredOrder(urn, state) ?? []),
    ...(await openOrders(run)),
  ];
}

/**
 * Settles what earlier runs ordered for a resource that is about to be created. A rental that fits `terms` is
 * returned, and any other is stopped. While one is in doubt this throws, so that no second GPU is rented.
 */
export async function settleOwnOrders(run: Run, urn: string, terms?: Terms): Promise<TakenBack | undefined> {
  const report = run.reporter(urn);
  const earlier = [run.unanswered.get(urn), ...(await earlierOrders(run))].filter(
    (order) => order !== undefined,
  );
  const own = earlier.filter(
    (order, index) =>
      isSameEntry(order.urn, urn) && earlier.findIndex(({ claim }) => claim === order.claim) === index,
  );

  let taken: TakenBack | undefined;
  for (const { order, rental } of await findLost(run, own, report, terms !== undefined)) {
    const canServe =
      terms && !taken && !hasEnded(rental) && !(await findMismatch(run.connection, rental, terms));
    if (canServe) taken = { rental, claim: order.claim };
    else await stopLost(run, order, rental, report);
  }
  if (taken) report.info(`Rental ${taken.rental.id} was ordered by an earlier run, and has been taken back.`);
  return taken;
}

/** Stops every lost rental but this resource's own, so that none takes a rollout over its bound unseen. */
export async function settleBeforeRolling(run: Run, urn: string): Promise<void> {
  const others = (await earlierOrders(run)).filter(
    (order) => !isSameEntry(order.urn, urn) && !mayBeAnotherProviders(run, order),
  );
  await stopOrders(run, others, run.reporter(urn), false);
}

/** Stops what earlier runs ordered for resources that this run isn't going to create. */
export async function settleOtherOrders(run: Run, report: Reporter): Promise<void> {
  const orders = await openOrders(run);
  const willBeSettled = (order: OpenOrder): boolean =>
    run.entries
      .all()
      .some(
        (gpu) =>
          (isSameEntry(gpu.urn, order.urn) && gpu.planned) ||
          (mayBeAnotherProviders(run, order) && isDeepStrictEqual(gpu.declaredBy, order.seenBy)),
      );
  const others = (): OpenOrder[] => orders.filter((order) => !willBeSettled(order));
  const until = run.clock.now() + (run.entries.all().length > 0 ? OTHER_PROVIDER_STARTS_MS : 0);
  while (
    others().some(({ sendersRentals }) => sendersRentals) &&
    run.clock.now() < until &&
    !run.signal.aborted
  )
    await run.clock.sleep(SECOND / 4);
  await stopOrders(run, others(), report, false);
}

/** Whether `settleOtherOrders` may wait for another provider. A diff mustn't, since it holds up every resource. */
export async function mayWaitForProviders(run: Run): Promise<boolean> {
  return (await openOrders(run)).some(({ sendersRentals }) => sendersRentals);
}

function mayBeAnotherProviders({ connection }: Run, { sendersRentals, seenBy }: OpenOrder): boolean {
  return sendersRentals !== undefined && !connection.client.hasIdentity(seenBy);
}

export async function stopOrders(
  run: Run,
  orders: OpenOrder[],
  report: Reporter,
  needsProof: boolean,
): Promise<void> {
  for (const { order, rental } of await findLost(run, orders, report, needsProof))
    await stopLost(run, order, rental, report);
}

export async function traceInRun(run: Run, order: OpenOrder, report: Reporter): Promise<Finding> {
  return traceOrder(run.connection, order, await knownRentals(run), { report, signal: run.signal });
}

export async function knownRentals(run: Run): Promise<KnownRentals> {
  const stored = knownFrom((await run.stack.atStart()).rentals);
  const holdings = (id: string): Holding[] =>
    run.entries
      .all()
      .flatMap((gpu) => holdingOf(gpu) ?? [])
      .filter((holding) => holding.id === id);
  return {
    holds: (id) => stored.holds(id) || holdings(id).length > 0,
    adopts: (id) =>
      stored.adopts(id) ||
      run.entries.otherHolder(id) === "adopting" ||
      holdings(id).some(({ adopted }) => adopted),
  };
}

/**
 * The live rentals that these orders made and that no entry holds. A doubt is an error, except that a key which
 * can never have proof only gets a warning where nothing is about to be rented or forgotten.
 */
async function findLost(
  run: Run,
  orders: OpenOrder[],
  report: Reporter,
  needsProof: boolean,
): Promise<{ order: OpenOrder; rental: Rental }[]> {
  if (orders.length === 0) return [];
  const known = await knownRentals(run);
  const traced = await Promise.all(
    orders.map(async (order) => ({ order, finding: await traceInRun(run, order, report) })),
  );
  return traced.flatMap(({ order, finding }) => {
    if (finding.outcome === "nothing rented") return [];
    if (finding.outcome === "found") {
      const { rental } = finding;
      return isStopped(rental) || known.holds(rental.id) || known.adopts(rental.id)
        ? []
        : [{ order, rental }];
    }
    const { problem, advice } = describeDoubt(finding);
    const error = new RentalError({
      problem: `An earlier run may have rented a GPU for "${parseUrn(order.urn).name}" without recording it. ${problem}`,
      billing: "unknown",
      advice,
    });
    if (needsProof || !finding.lacksPermission || finding.candidates.length === 0) throw error;
    run.warnOnce(order.urn, error.message);
    return [];
  });
}

async function stopLost(run: Run, order: OpenOrder, rental: Rental, report: Reporter): Promise<void> {
  const outcome = await stopIfAllowed(run, {
    ...rental,
    seenBy: run.connection.client.identity,
    drainSeconds: DEFAULT_DRAIN_SECONDS,
    report,
    occasion: () => Promise.resolve({ occasion: "lost", carriesClaim: true, claimIsSpent: false }),
  });
  if (outcome.action === "stop") {
    const { name } = parseUrn(order.urn);
    report.info(`Stopped rental ${rental.id}, which an earlier run ordered for "${name}" and didn't record.`);
  } else if (outcome.action === "keep" && outcome.reason === "engine gone") {
    throw new RentalError({ problem: engineGone().message, rentalId: rental.id, billing: billingOf(rental) });
  }
}
