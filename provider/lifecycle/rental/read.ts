import { traceOrders } from "../../actions/orders";
import { locateInList } from "../../core/rental/locate";
import { workerOf } from "../../core/serving/health";
import { isDropped } from "../../rules/drift";
import { factsOf, readRentalState, rentalOutputs, type RentalState } from "../../state/outputs";
import { type OpenOrder, unansweredOrder } from "../../state/snapshot";
import type { Context } from "../context";
import type { EntryRequest, EntryResult } from "../requests";
import { followHoldings } from "../stopping/lost-rentals";

type Needs = Pick<Context, "connection" | "clock" | "journal" | "state" | "views">;

/** Undefined drops the entry from the state. */
export async function read(run: Needs, request: EntryRequest): Promise<EntryResult | undefined> {
  const state = readRentalState(request.outputs);
  const entry = await readAgain(run, request, state);
  // Under `up --refresh`, the exported state may go on showing it.
  if (!entry) run.journal.deleting(state.token, true);
  return entry;
}

async function readAgain(
  run: Needs,
  { id, outputs }: EntryRequest,
  state: RentalState,
): Promise<EntryResult | undefined> {
  const unanswered = unansweredOrder(state.rentalUrn, state, run.clock.now());
  if (unanswered) return readUnanswered(run, { id, outputs }, state, unanswered);

  const rental = await locateInList(run.connection, { ...state, id });
  if (isDropped(rental, state.whenStopped)) return undefined;
  return {
    id,
    outputs: rentalOutputs(
      {
        ...state,
        workerId: rental?.workerId ?? state.workerId,
        pricePerHourGbp: rental?.pricePerHourGbp ?? state.pricePerHourGbp,
        seenBy: run.connection.client.identity,
      },
      outputs,
    ),
  };
}

async function readUnanswered(
  run: Needs,
  entry: EntryResult,
  state: RentalState,
  order: OpenOrder,
): Promise<EntryResult | undefined> {
  const { connection } = run;
  run.state.lookFor(state);
  const [fate] = await traceOrders(connection, [order], await followHoldings(run));
  if (fate?.outcome === "settled") return undefined;
  if (fate?.outcome !== "lost") return { id: entry.id, outputs: rentalOutputs(state, entry.outputs) };
  const { rental } = fate;
  const workerName = (await workerOf(connection, rental))?.workerName ?? undefined;
  return {
    id: rental.id,
    outputs: rentalOutputs(
      { ...state, ...factsOf(rental), workerName, unanswered: undefined },
      entry.outputs,
    ),
  };
}
