import * as endpoints from "../../api/endpoints";
import { hasStatus, ReplyError, UnreadableRows } from "../../api/errors";
import type { Rental, Spend, SpendLine } from "../../api/schemas/compute";
import { attempt, PendraError } from "../../base/errors";
import type { Connection } from "../../core/connection";
import { mapConcurrently } from "../terminal/concurrently";
import { note } from "../terminal/output";

/** Every rental in the list or on the bill. The list may lag or leave some out, so it isn't enough alone. */
export async function readInventory(
  connection: Connection,
): Promise<{ rentals: Map<string, Rental>; spend: Spend }> {
  const { client } = connection;
  const [list, spend] = await Promise.all([readList(connection), client.call(endpoints.spend)]);
  const rentals = new Map(list.map((rental) => [rental.id, rental]));
  const unsure = spend.lines.filter(
    ({ rentalId, status }) => !rentals.has(rentalId) || rentals.get(rentalId)?.status !== status,
  );
  await mapConcurrently(unsure, async (line) => {
    const rental = await attempt(readIfKnown(connection, endpoints.rental(line.rentalId)));
    // One reply that can't be read mustn't hide the other rentals. This one counts as live.
    if (rental instanceof ReplyError) rentals.set(line.rentalId, fromBill({ ...line, status: null }));
    else if (rental instanceof PendraError) throw rental;
    else rentals.set(line.rentalId, rental ?? fromBill(line));
  });
  return { rentals, spend };
}

/** The bill names any rental that has begun to cost money, so a row with no id is worth only a note. */
async function readList({ client }: Connection): Promise<Rental[]> {
  const list = await attempt(client.call(endpoints.rentals));
  if (!(list instanceof PendraError)) return list;
  if (!(list instanceof UnreadableRows)) throw list;
  note(list.message);
  return list.rentals;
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
