import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { hasStatus, UnreadableRows } from "../../api/errors";
import type { Rental, Spend, SpendLine } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { attempt, orThrow, PendraError } from "../../base/errors";
import type { Connection } from "../../core/connection";
import { hasStarted } from "../../core/rental/status";
import { workerNameOf } from "../../core/serving/health";
import { note } from "../terminal/output";
import { mapConcurrently } from "../terminal/progress";

export interface Inventory {
  /** Stopped ones too, by id. */
  rentals: Map<string, Rental>;
  spend: Spend;
  /** What couldn't be read of single rentals, or of the bill. */
  failures: string[];
}

/** Every rental in the list or on the bill. The list may lag or leave some out, so it isn't enough alone. */
export async function readInventory(client: Client): Promise<Inventory> {
  const [list, spend] = await Promise.all([
    attempt(client.call(endpoints.rentals)),
    client.call(endpoints.spend),
  ]);
  // The bill names any rental that has begun to cost money, so a row with no id needn't hide the others.
  const [rows, failures] =
    list instanceof UnreadableRows ? [list.rentals, [list.message]] : [orThrow(list), [] as string[]];
  if (spend.monthToDateGbp == null)
    failures.push("The bill's total can't be read, so the sum of its lines is given, which may be less.");
  const rentals = new Map(rows.map((rental) => [rental.id, rental]));
  const unsure = spend.lines.filter(
    ({ rentalId, status }) => !status || rentals.get(rentalId)?.status !== status,
  );
  await mapConcurrently(unsure, async (line) => {
    const rental = await attempt(client.callIfKnown(endpoints.rental(line.rentalId)));
    if (!(rental instanceof PendraError)) return void rentals.set(line.rentalId, rental ?? fromBill(line));
    // In doubt, it counts as live.
    rentals.set(line.rentalId, { ...rentals.get(line.rentalId), ...fromBill({ ...line, status: null }) });
    failures.push(rental.message);
  });
  return { rentals, spend, failures };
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
    const workers = await (reading ??= connection.workers.readWithRetries());
    if (!(workers instanceof PendraError)) return workerNameOf(connection, rental, workers);
    if (isFirst && !hasStatus(workers, 403)) note(`Workers' names are left out. ${workers.message}`);
    return undefined;
  };
}
