import { isDeepStrictEqual } from "node:util";
import { isWanted, traceOrders } from "../../actions/orders";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import type { Reporter } from "../../base/reporter";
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
import type { Context } from "../context";
import type { Log } from "../log";
import { describeRefusal } from "./refusals";
import { stopIfAllowed, type Stopper } from "./stop";

// A rental is lost when a run ordered it and recorded no id: the run was killed, or its POST got no answer. A create
// settles its own resource's orders, and may take the rental back. Only at the program's last GPU is it known which
// resources won't be created, so that one's create or update settles the rest. With no program, a delete does.

type Needs = Stopper & Pick<Context, "clock" | "log">;
type Lost = Extract<Fate, { rental: Rental }>;

/** How long another provider of the stack gets to start, and show that it will settle an order itself. */
const OTHER_PROVIDER_STARTS_MS = 15 * SECOND;

/** Returns a lost rental that fits the inputs, and stops any other. A doubt is thrown, so that no second GPU is rented. */
export async function settleOwnOrders(run: Needs, urn: string, inputs: Inputs): Promise<Lost | undefined> {
  const report = run.log.at(urn);
  // The engine shows an unanswered request's entry under its new name, and even with the state unreadable.
  const { order: shown, gpu } = run.journal.pageOf(urn) ?? {};
  const stored = (await run.views.read()).orders.filter(
    (order) => isSameEntry(order.urn, urn) && order.claim !== shown?.claim,
  );

  let taken: Lost | undefined;
  for (const lost of await findLost(run, shown ? [shown, ...stored] : stored, report, !inputs.adoptId)) {
    // A spare comes first, since the preview has said that it is kept.
    if (!taken && !gpu?.spareId && (await isWanted(run.connection, lost.rental, inputs))) taken = lost;
    else await stopLost(run, lost, report);
  }
  if (taken) report.info(`Rental ${taken.rental.id} was ordered by an earlier run, and has been taken back.`);
  return taken;
}

/** Stops the lost rentals that would take a rollout over its bound unseen. */
export async function settleBeforeRolling(run: Needs, gpu: DeclaredGpu): Promise<void> {
  const orders = ordersInTheWay(await run.views.read(), gpu);
  const ours = orders.filter((order) => !mayBeAnotherProviders(run.connection, order));
  await stopOrders(run, ours, run.log.at(gpu.urn), false);
}

/** Stops what earlier runs ordered for resources that this run isn't going to create. */
export async function settleOtherOrders(run: Needs, report: Reporter): Promise<void> {
  const { clock, connection, signal } = run;
  let view = await run.views.read();
  const until = clock.now() + (hasProgram(view) ? OTHER_PROVIDER_STARTS_MS : 0);
  const mayBeTheirs = (order: OpenOrder): boolean => order.sameOrganisation !== undefined && !order.isSpent;
  while (otherOrders(view, connection).some(mayBeTheirs) && clock.now() < until && !signal.aborted) {
    await clock.sleep(SECOND / 4);
    view = await run.views.read();
  }
  await stopOrders(run, otherOrders(view, connection), report, false);
}

/** Whether `settleOtherOrders` has work to do, by one look. A diff can do no more, since it holds up every resource. */
export async function hasOtherOrders(run: Pick<Needs, "connection" | "views" | "log">): Promise<boolean> {
  const view = await run.views.read();
  run.log.warnOnce("", view.stateProblem?.message, "state");
  const fates = await traceOrders(run.connection, otherOrders(view, run.connection), () =>
    knownRentals(view),
  );
  for (const fate of fates) nameLeftBehind(run.log, fate);
  return fates.some(({ order, outcome }) => !order.isSpent && outcome !== "settled");
}

export async function stopOrders(
  run: Needs,
  orders: OpenOrder[],
  report: Reporter,
  needsProof: boolean,
): Promise<void> {
  for (const lost of await findLost(run, orders, report, needsProof)) await stopLost(run, lost, report);
}

/** What the stack holds, at each look of a search that may take as long as a boot. */
export async function followHoldings({
  state,
  views,
}: Pick<Needs, "state" | "views">): Promise<() => KnownRentals> {
  const snapshot = await state.atStart();
  return () => knownRentals(views.of(snapshot));
}

/** The pending creates that no create of this run will settle. An unanswered request's entry has a delete of its own. */
function otherOrders({ orders, gpus }: View, connection: Connection): OpenOrder[] {
  const settles = (order: OpenOrder, gpu: DeclaredGpu): boolean =>
    (isSameEntry(gpu.urn, order.urn) && !gpu.current) ||
    (mayBeAnotherProviders(connection, order) && isDeepStrictEqual(gpu.declaredBy, order.seenBy));
  return orders.filter(
    (order) => order.keptAs === "pending create" && !gpus.some((gpu) => settles(order, gpu)),
  );
}

function mayBeAnotherProviders({ client }: Connection, { sameOrganisation, seenBy }: OpenOrder): boolean {
  return sameOrganisation !== undefined && !client.hasIdentity(seenBy);
}

/** A doubt is an error, except that a key which can never have proof only gets a warning where none is needed. */
async function findLost(
  run: Needs,
  orders: OpenOrder[],
  report: Reporter,
  needsProof: boolean,
): Promise<Lost[]> {
  if (orders.length === 0) return [];
  const fates = await traceOrders(run.connection, orders, await followHoldings(run), {
    report,
    signal: run.signal,
  });
  return fates.flatMap((fate) => {
    nameLeftBehind(run.log, fate);
    if (fate.outcome !== "in doubt" || fate.order.isSpent) return fate.outcome === "lost" ? [fate] : [];
    const { order, doubt } = fate;
    const { problem, advice } = describeDoubt(doubt);
    const error = new RentalError({
      problem: `An earlier run may have rented a GPU for "${parseUrn(order.urn).name}" without recording it. ${problem}`,
      billing: "unknown",
      advice,
    });
    if (needsProof || !doubt.lacksPermission || doubt.candidates.length === 0) throw error;
    run.log.warnOnce(order.urn, error.message);
    return [];
  });
}

function nameLeftBehind(log: Log, fate: Fate): void {
  if (fate.outcome === "left behind") log.warnOnce("", describeLeftBehind(fate.order, fate.rental));
}

async function stopLost(run: Stopper, { order, rental }: Lost, report: Reporter): Promise<void> {
  const request = { ...rental, seenBy: run.connection.client.identity, report };
  const outcome = await stopIfAllowed(run, request, () => Promise.resolve({ kind: "lost" }));
  if (outcome.action === "stop")
    report.info(
      `Stopped rental ${rental.id}, which an earlier run ordered for "${parseUrn(order.urn).name}" and didn't record.`,
    );
  else if (outcome.action === "keep" && outcome.reason !== "about to be adopted")
    throw new RentalError({ ...describeRefusal(outcome), rentalId: rental.id, billing: billingOf(rental) });
}
