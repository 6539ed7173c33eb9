import { isDeepStrictEqual } from "node:util";
import { isWanted, traceOrders } from "../../actions/orders";
import type { Client } from "../../api/client";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { isSameEntry, parseUrn } from "../../component/names";
import type { Connection } from "../../core/connection";
import { billingOf, RentalError } from "../../core/rental/failures";
import { describeDoubt, type KnownRentals } from "../../core/renting/tracing";
import { knownRentals } from "../../rules/holders";
import { describeLeftBehind, type Fate } from "../../rules/orders";
import { ordersInTheWay } from "../../rules/rollout";
import { type DeclaredGpu, hasProgram, type View } from "../../rules/view";
import type { Inputs } from "../../state/inputs";
import type { OpenOrder } from "../../state/snapshot";
import type { Log } from "../log";
import type { Run } from "../run";
import { describeRefusal } from "./refusals";
import { stopIfAllowed, type Stopper } from "./stop";

// A rental is lost when a run ordered it and recorded no id: the run was killed, or its POST got no answer. A create
// settles its own resource's orders, and may take the rental back. Only at the program's last GPU is it known which
// resources won't be created, so that one's create or update settles the rest. With no program, a delete does.

export type Settler = Stopper & Pick<Run, "clock">;
type Lost = Extract<Fate, { rental: Rental }>;

/** How long another provider of the stack gets to start, and show that it will settle an order itself. */
const OTHER_PROVIDER_STARTS_MS = 15 * SECOND;

/** Returns a lost rental that fits the inputs, and stops any other. A doubt is thrown, so that no second GPU is rented. */
export async function settleOwnOrders(run: Settler, urn: string, inputs: Inputs): Promise<Lost | undefined> {
  // The engine shows an unanswered request's entry under its new name, and even with the state unreadable.
  const { order: shown, gpu } = run.journal.pageOf(urn) ?? {};
  const { orders } = await run.views.read();
  const stored = orders.filter((order) => isSameEntry(order.urn, urn) && order.claim !== shown?.claim);

  let taken: Lost | undefined;
  for (const lost of await findLost(run, shown ? [shown, ...stored] : stored, urn, !inputs.adoptId)) {
    // A spare comes first, since the preview has said that it is kept.
    if (!taken && !gpu?.spareId && (await isWanted(run.connection, lost.rental, inputs))) taken = lost;
    else await stopLost(run, lost, urn);
  }
  if (taken)
    run.log.info(urn, `Rental ${taken.rental.id} was ordered by an earlier run, and has been taken back.`);
  return taken;
}

/** Stops the lost rentals that would take a rollout over its bound unseen. */
export async function settleBeforeRolling(run: Settler, gpu: DeclaredGpu): Promise<void> {
  const orders = ordersInTheWay(await run.views.read(), gpu);
  const ours = orders.filter((order) => !mayBeAnotherProviders(run.connection, order));
  await stopOrders(run, ours, gpu.urn);
}

/** Stops what earlier runs ordered for resources that this run isn't going to create. It reports in the row of `urn`. */
export async function settleOtherOrders(run: Settler, urn: string): Promise<void> {
  const { clock, connection, signal } = run;
  let view = await run.views.read();
  const until = clock.now() + (hasProgram(view) ? OTHER_PROVIDER_STARTS_MS : 0);
  const mayBeTheirs = (order: OpenOrder): boolean => order.sameOrganisation !== undefined && !order.isSpent;
  while (otherOrders(view, connection).some(mayBeTheirs) && clock.now() < until && !signal.aborted) {
    await clock.sleep(SECOND / 4);
    view = await run.views.read();
  }
  await stopOrders(run, otherOrders(view, connection), urn);
}

/** Whether `settleOtherOrders` has work to do, by one look. A diff can do no more, since it holds up every resource. */
export async function hasOtherOrders({ connection, views, log }: Settler): Promise<boolean> {
  const view = await views.read();
  // An `up` that passed would spend the claims that it couldn't read.
  if (view.stateProblem && view.entries.length === 0) throw view.stateProblem;
  log.warnOnce("", view.stateProblem?.message, "state");
  const fates = await traceOrders(connection, otherOrders(view, connection), () => knownRentals(view));
  for (const fate of fates) nameLeftBehind(log, fate);
  return fates.some(({ order, outcome }) => !order.isSpent && outcome !== "settled");
}

export async function stopOrders(
  run: Settler,
  orders: OpenOrder[],
  urn: string,
  { needsProof = false } = {},
): Promise<void> {
  for (const lost of await findLost(run, orders, urn, needsProof)) await stopLost(run, lost, urn);
}

/** What the stack holds, at each look of a search that may take as long as a boot. */
export async function followHoldings(run: Pick<Run, "state" | "views">): Promise<() => KnownRentals> {
  const snapshot = await run.state.atStart();
  return () => knownRentals(run.views.of(snapshot));
}

/** The pending creates that no create of this run will settle. An unanswered request's entry has a delete of its own. */
function otherOrders({ orders, gpus }: View, connection: Connection): OpenOrder[] {
  const settles = (order: OpenOrder, gpu: DeclaredGpu): boolean =>
    (isSameEntry(gpu.urn, order.urn) && !gpu.current) ||
    (mayBeAnotherProviders(connection, order) && isDeepStrictEqual(gpu.declaredBy, order.seenBy));
  return orders.filter((order) => order.keptAs !== "entry" && !gpus.some((gpu) => settles(order, gpu)));
}

function mayBeAnotherProviders(client: Client, { sameOrganisation, seenBy }: OpenOrder): boolean {
  return sameOrganisation !== undefined && !client.hasIdentity(seenBy);
}

/** A doubt is an error, except that a key which can never have proof only gets a warning where none is needed. */
async function findLost(
  run: Settler,
  orders: OpenOrder[],
  urn: string,
  needsProof: boolean,
): Promise<Lost[]> {
  if (orders.length === 0) return [];
  const caller = { report: run.log.at(urn), signal: run.signal };
  const fates = await traceOrders(run.connection, orders, await followHoldings(run), caller);
  return fates.flatMap((fate) => {
    nameLeftBehind(run.log, fate);
    if (fate.outcome !== "in doubt" || fate.order.isSpent) return fate.outcome === "lost" ? [fate] : [];
    const { order, doubt } = fate;
    const problem = `An earlier run may have rented a GPU for "${parseUrn(order.urn).name}" without recording it.`;
    const error = new RentalError({ problem, billing: "unknown", advice: describeDoubt(doubt) });
    if (needsProof || !doubt.lacksPermission || doubt.candidates.length === 0) throw error;
    run.log.warnOnce(order.urn, error.message);
    return [];
  });
}

function nameLeftBehind(log: Log, fate: Fate): void {
  if (fate.outcome === "left behind") log.warnOnce("", describeLeftBehind(fate.order, fate.rental));
}

async function stopLost(run: Stopper, { order, rental }: Lost, urn: string): Promise<void> {
  const request = { ...rental, seenBy: run.connection.identity, urn };
  const outcome = await stopIfAllowed(run, request, () => ({ kind: "lost" }));
  const origin = `which an earlier run ordered for "${parseUrn(order.urn).name}" and didn't record`;
  if (outcome.action === "stop") run.log.info(urn, `Stopped rental ${rental.id}, ${origin}.`);
  else if (outcome.action === "keep" && outcome.reason !== "about to be adopted")
    throw new RentalError({ ...describeRefusal(outcome), rentalId: rental.id, billing: billingOf(rental) });
}
