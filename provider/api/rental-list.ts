import { isObject } from "../base/collections";
import { ReplyError, UnreadableRows } from "./errors";
import type { JsonReply } from "./http/transport";
import { type Rental, rentalRow } from "./schemas/compute";
import { flag, unwrap } from "./schemas/lenient";

// Pendra doesn't document whether its list of rentals has pages. If a reply says that there is more, this asks
// by offset, as for Pendra's other lists. If that brings nothing new, the list is refused as incomplete.

const MOST_PAGES = 200;

const incomplete = (why: string): string =>
  `Couldn't list all rentals: ${why}, so the list is incomplete. Pendra's console shows them all.`;

/** Every rental, from as many pages as there are. A list that may lack one is an error. */
export async function readRentals(read: (query: string) => Promise<JsonReply>): Promise<Rental[]> {
  const rentals = new Map<string, Rental>();
  const unreadable = new Set<string>();
  const seen = new Set<string>();

  for (let query: string | undefined = "", pages = 1; query !== undefined; pages++) {
    const page = await read(query);
    const rows = unwrap(page.json);
    if (!Array.isArray(rows)) {
      throw new ReplyError("Couldn't list rentals: the reply isn't as documented: it holds no list.");
    }
    const seenBefore = seen.size;
    for (const row of rows as unknown[]) {
      const { data } = rentalRow.safeParse(row);
      const key = data?.id ?? JSON.stringify(row);
      seen.add(key);
      if (data) rentals.set(key, data);
      else if (!isObject(row) || row.status !== "stopped") unreadable.add(key);
    }
    query = hasMore(page, seen.size) ? `?offset=${seen.size}` : undefined;
    // A server that ignores the query sends its first page again.
    const isStuck = pages > 1 && seen.size === seenBefore && (rows.length > 0 || query !== undefined);
    if (isStuck || (query !== undefined && pages >= MOST_PAGES)) {
      throw new ReplyError(incomplete(`Pendra says that there are more than the ${seen.size} that it sent`));
    }
  }
  if (unreadable.size > 0) {
    const why = `the id of ${unreadable.size} of its ${seen.size} rows can't be read`;
    throw new UnreadableRows(incomplete(why), [...rentals.values()]);
  }
  return [...rentals.values()];
}

function hasMore({ json, headers }: JsonReply, rowsSoFar: number): boolean {
  const body = isObject(json) ? json : {};
  const said = [body, ...Object.values(body).filter(isObject)].flatMap((part) => Object.entries(part));
  return (
    /rel="?next/.test(headers.link ?? "") ||
    Number(headers["x-total-count"]) > rowsSoFar ||
    said.some(([name, value]) => {
      if (/^(total(Count)?|count)$/.test(name)) return Number(value) > rowsSoFar;
      if (/^(totalP|p)ages$/.test(name)) return Number(value) > Number(body.page ?? 1);
      return /^(hasMore|hasNext|next)/.test(name) && Boolean(flag.parse(value) ?? value);
    })
  );
}
