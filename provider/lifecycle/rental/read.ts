import { traceOrders } from "../../actions/orders";
import type { Connection } from "../../core/connection";
import { locateInList } from "../../core/rental/locate";
import { isDropped } from "../../rules/drift";
import { factsOf, readRentalState, rentalOutputs, type RentalState } from "../../state/outputs";
import { type OpenOrder, unansweredOrder } from "../../state/snapshot";
import type { CurrentRental } from "../journal";
import type { Entry } from "../requests";
import type { Run } from "../run";
import { followHoldings } from "../stopping/lost-rentals";
import { factsOfRented } from "./create";

type Needs = Pick<Run, "connection" | "clock" | "journal" | "state" | "views">;

/** Undefined drops the entry from the state. */
export async function read(run: Needs, { id, outputs }: Entry): Promise<Entry | undefined> {
  const state = readRentalState(outputs);
  const order = unansweredOrder(state.rentalUrn, state, run.clock.now());
  const news = await (order
    ? readUnanswered(run, state, order)
    : readRental(run.connection, { ...state, id }));
  // Under `up --refresh`, the exported state may go on showing it.
  if (!news) return void run.journal.deleting(state.token, true);
  const { id: foundId = id, ...facts } = news;
  return { id: foundId, outputs: rentalOutputs({ ...state, ...facts }, outputs) };
}

async function readRental(
  connection: Connection,
  gpu: CurrentRental,
): Promise<Partial<CurrentRental> | undefined> {
  const rental = await locateInList(connection, gpu);
  return isDropped(rental, gpu.whenStopped)
    ? undefined
    : { ...factsOf(rental, gpu), seenBy: connection.identity };
}

async function readUnanswered(
  run: Needs,
  state: RentalState,
  order: OpenOrder,
): Promise<Partial<CurrentRental> | undefined> {
  run.state.lookFor(state);
  const [fate] = await traceOrders(run.connection, [order], await followHoldings(run));
  if (fate?.outcome !== "lost") return fate?.outcome === "settled" ? undefined : {};
  return { ...(await factsOfRented(run.connection, fate.rental)), id: fate.rental.id, unanswered: undefined };
}
