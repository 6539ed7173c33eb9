import { mayBeAtLeast, parseTime } from "../base/clock";
import { PendraError } from "../base/errors";
import type { Client } from "./client";
import { type Endpoint, type Page, usageLogs } from "./endpoints";
import type { UsageLog } from "./schemas/usage";

type Row = Pick<UsageLog, "id" | "createdAt">;

/** The documented most for the usage log. */
export const LOG_PAGE_SIZE = 1000;
/** None is documented for events, so this is a cautious guess. */
export const EVENT_PAGE_SIZE = 100;

const MOST_FRUITLESS_PAGES = 20;
/** Only rows that were read lately can be pushed back into view, so the rest needn't take up memory. */
const ROWS_REMEMBERED = 50_000;

/**
 * Reads a newest-first list a page at a time, as it stood at the first page. Rows that arrive meanwhile push
 * older ones to later offsets, so pages are read in turn (side by side, they could leave gaps) and whatever
 * was pushed into view is dropped.
 */
export async function* pages<T extends Row>(
  client: Client,
  endpoint: (page: Page) => Endpoint<T[]>,
  pageSize: number,
  limit: number = Infinity,
): AsyncGenerator<T[]> {
  let [seen, seenEarlier] = [new Set<string>(), new Set<string>()];
  let count = 0;
  let newest = NaN;
  let fruitless = 0;

  for (let offset = 0; count < limit;) {
    const page = endpoint({ limit: offset === 0 ? Math.min(pageSize, limit) : pageSize, offset });
    const rows = await client.call(page);
    // A short page may be the server's own cap, so only an empty one ends the list.
    if (rows.length === 0) return;
    if (offset === 0) newest = parseTime(rows[0]?.createdAt);
    const arrivedSince = (row: T): boolean => offset > 0 && parseTime(row.createdAt) > newest;

    const fresh: T[] = [];
    for (const row of rows) {
      const key = row.id || JSON.stringify(row);
      if (count >= limit || seen.has(key) || seenEarlier.has(key) || arrivedSince(row)) continue;
      count++;
      seen.add(key);
      fresh.push(row);
    }
    if (seen.size >= ROWS_REMEMBERED) [seen, seenEarlier] = [new Set(), seen];
    offset += rows.length;
    fruitless = fresh.length > 0 ? 0 : fruitless + 1;
    if (fruitless >= MOST_FRUITLESS_PAGES) {
      throw new PendraError(
        `Couldn't ${page.action}: rows arrive faster than they can be read, or the server ignores the offset. ` +
          "Ask for fewer rows, or for one worker's.",
      );
    }
    yield fresh;
  }
}

/** The pages of the usage log, back to a time by Pendra's clock. A row whose time can't be read counts as recent. */
export async function* logSince(client: Client, from: number, limit?: number): AsyncGenerator<UsageLog[]> {
  const isRecent = (row?: UsageLog): boolean => mayBeAtLeast(parseTime(row?.createdAt), from);
  for await (const rows of pages(client, usageLogs, LOG_PAGE_SIZE, limit)) {
    yield rows.filter(isRecent);
    if (!isRecent(rows.at(-1))) return;
  }
}
