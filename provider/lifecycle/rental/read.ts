import { locateInList } from "../../core/rental/locate";
import { lookForOrder } from "../../core/renting/tracing";
import { workerOf } from "../../core/serving/health";
import { isDropped } from "../../rules/drift";
import { type OpenOrder, unansweredOrder } from "../../state/entries";
import { readRentalState, rentalOutputs, type RentalState } from "../../state/outputs";
import { knownRentals } from "../stopping/lost-rentals";
import type { EntryRequest, EntryResult } from "../requests";
import type { Run } from "../run";
import { factsOf } from "./create";

/** Undefined drops the entry from the state. */
export async function read(run: Run, { id, outputs }: EntryRequest): Promise<EntryResult | undefined> {
  const state = readRentalState(outputs);
  const unanswered = unansweredOrder(state.rentalUrn, state);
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
  run: Run,
  entry: EntryResult,
  state: RentalState,
  order: OpenOrder,
): Promise<EntryResult | undefined> {
  const { connection } = run;
  run.stack.findBy(state);
  const known = await knownRentals(run);
  const finding = await lookForOrder(connection, order, known);
  if (finding.outcome === "found") {
    const { rental } = finding;
    if (isDropped(rental, "replace") || known.holds(rental.id)) return undefined;
    const workerName = (await workerOf(connection, rental))?.workerName ?? undefined;
    return {
      id: rental.id,
      outputs: rentalOutputs(
        { ...state, ...factsOf(rental), workerName, unanswered: undefined },
        entry.outputs,
      ),
    };
  }
  return finding.outcome === "nothing rented"
    ? undefined
    : { id: entry.id, outputs: rentalOutputs(state, entry.outputs) };
}
