import * as endpoints from "../../api/endpoints";
import { hasStatus, UnreadableRows } from "../../api/errors";
import type { Rental, Spend, SpendLine } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { attempt, PendraError } from "../../base/errors";
import type { Connection } from "../../core/connection";
import { hasStarted } from "../../core/rental/status";
import { workerNameOf } from "../../core/serving/health";
import { mapConcurrently } from "../terminal/concurrently";
import { note } from "../terminal/output";

export interface Inventory {
  /** Stopped ones too, by id. */
  rentals: Map<string, Rental>;
  spend: Spend;
  /** What couldn't be read of single rentals, or of the bill. */
  failures: string[];
}

/** Every rental in the list or on the bill. The list may lag or leave some out, so it isn't enough alone. */
export async function readInventory(connection: Connection): Promise<Inventory> {
  const { client } = connection;
  const [list, spend] = await Promise.all([
    attempt(client.call(endpoints.rentals)),
    client.call(endpoints.spend),
  ]);
  // The bill names any rental that has begun to cost money, so a row with no id needn't hide the others.
  if (list instanceof PendraError && !(list instanceof UnreadableRows)) throw list;
  const failures = list instanceof UnreadableRows ? [list.message] : [];
  if (spend.monthToDateGbp == null)
    failures.push("The bill's total can't be read, so the sum of its lines is given, which may be less.");
  const rows = list instanceof UnreadableRows ? list.rentals : list;
  const rentals = new Map(rows.map((rental) => [rental.id, rental]));
  const unsure = spend.lines.filter(
    ({ rentalId, status }) => !rentals.has(rentalId) || rentals.get(rentalId)?.status !== status,
  );
  await mapConcurrently(unsure, async (line) => {
    const rental = await attempt(readIfKnown(connection, endpoints.rental(line.rentalId)));
    if (!(rental instanceof PendraError)) return void rentals.set(line.rentalId, rental ?? fromBill(line));
    // In doubt, it counts as live.
    rentals.set(line.rentalId, { ...rentals.get(line.rentalId), ...fromBill({ ...line, status: null }) });
    failures.push(rental.message);
  });
  return { rentals, spend, failures };
}

/** Undefined for a 404. Any other failure is thrown, so that it can't pass for an absence. */
export async function readIfKnown<T>(
  { client }: Connection,
  endpoint: endpoints.Endpoint<T>,
): Promise<T | undefined> {
  const result = await attempt(client.call(endpoint));
  if (hasStatus(result, 404)) return undefined;
  if (result instanceof PendraError) throw result;
  return result;
}

function fromBill({ rentalId, status, ...line }: SpendLine): Rental {
  return { ...line, id: rentalId, status: status ?? "unknown" };
}

/** Returns a way to find a rental's worker's name. That only adds to an answer, so it is left out if it can't be read. */
export function workerNames(connection: Connection): (rental: Rental) => Promise<string | undefined> {
  let reading: Promise<Worker[] | PendraError> | undefined;
  return async (rental) => {
    if (!hasStarted(rental)) return undefined;
    const isFirst = !reading;
    const workers = await (reading ??= connection.workers.readWithRetries(Infinity));
    if (!(workers instanceof PendraError)) return workerNameOf(connection, rental, workers);
    if (isFirst && !hasStatus(workers, 403)) note(`Workers' names are left out. ${workers.message}`);
    return undefined;
  };
}
