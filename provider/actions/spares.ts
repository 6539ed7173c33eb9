import { isTransient } from "../api/errors";
import type { Rental } from "../api/schemas/compute";
import { attempt, PendraError } from "../base/errors";
import type { Connection } from "../core/connection";
import { locate, locateInList } from "../core/rental/locate";
import { findMismatch } from "../core/renting/adoption";
import { conditionOf, workerIn } from "../core/serving/condition";
import type { RentalEntry } from "../state/entries";
import type { Inputs } from "../state/inputs";
import { checkExpiry } from "./expiry";
import { isHidingWorkers } from "./observe";

export interface Spare {
  entry: RentalEntry;
  rental: Rental;
}

/** The first of these entries' GPUs that serves now, fits the inputs and hasn't expired. A passing fault is thrown. */
export async function findSpare(
  connection: Connection,
  entries: RentalEntry[],
  inputs: Inputs,
): Promise<Spare | undefined> {
  const readIfFit = async (entry: RentalEntry): Promise<Rental | undefined> => {
    const known = { ...entry.state, id: entry.id };
    // What was rented never changes, so the shared list rules out most with no request.
    const row = await locateInList(connection, known);
    if (!row || (await findMismatch(connection, row, inputs))) return undefined;
    const rental = await locate(connection, known);
    if (!rental || (await checkExpiry(connection, rental, inputs, entry)).isExpired) return undefined;
    const workers = await connection.workers.readWithRetries(0);
    if (isHidingWorkers(workers)) throw workers;
    return conditionOf(rental, workerIn(workers, rental)) === "serving" ? rental : undefined;
  };
  for (const entry of entries) {
    const rental = await attempt(readIfFit(entry));
    if (isTransient(rental)) throw rental;
    if (rental && !(rental instanceof PendraError)) return { entry, rental };
  }
  return undefined;
}
