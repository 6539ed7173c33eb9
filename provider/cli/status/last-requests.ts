import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { LOG_PAGE_SIZE, pages } from "../../api/paging";
import type { Rental } from "../../api/schemas/compute";
import { parseTime } from "../../base/clock";
import { hasStarted } from "../../core/rental/status";
import { mapConcurrently } from "../terminal/progress";

/**
 * When each worker last had a request, by its id. A request in flight counts as `now`. The log is read for as long
 * as a page finds some worker, and the rest are asked for one by one.
 */
export async function readLastRequests(
  client: Client,
  rentals: Rental[],
  now: number,
): Promise<Map<string, number>> {
  const inflight = await client.call(endpoints.inflight());
  const last = new Map<string, number>();
  const started = rentals.filter((rental) => rental.workerId && hasStarted(rental));
  const missing = new Map(started.map(({ workerId, createdAt }) => [workerId ?? "", createdAt]));
  const record = (workerId: string | null | undefined, at: number): void => {
    if (workerId && !Number.isNaN(at) && missing.delete(workerId)) last.set(workerId, at);
  };
  for (const { workerId } of inflight) record(workerId, now);
  if (missing.size === 0) return last;

  for await (const rows of pages(client, endpoints.usageLogs, LOG_PAGE_SIZE)) {
    const before = missing.size;
    for (const { workerId, createdAt } of rows) record(workerId, parseTime(createdAt));
    const reached = parseTime(rows.at(-1)?.createdAt);
    for (const [workerId, createdAt] of missing) if (parseTime(createdAt) > reached) missing.delete(workerId);
    if (missing.size === 0) break;
    if (missing.size < before || rows.length < LOG_PAGE_SIZE) continue;

    const readLatest = async (workerId: string): Promise<void> => {
      const [row] = await client.call(endpoints.usageLogs({ limit: 1, offset: 0 }, workerId));
      record(workerId, parseTime(row?.createdAt));
    };
    await mapConcurrently([...missing.keys()], readLatest, "Reading last requests");
    break;
  }
  return last;
}
