import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { DAY } from "../../base/clock";
import { omitNullish } from "../../base/collections";
import { PendraError } from "../../base/errors";
import { parseJson } from "../../base/text";
import { faultyField } from "../../base/validation";

// A ledger is JSON Lines: one line for each month's bill, and one for each rental. It is the user's data, so a
// field that this version doesn't know is kept, and so is a line that it can't read.

export const FORMAT_VERSION = 1;
export const UNKNOWN_TO_PENDRA = "unknown to Pendra";

const month = z.string().regex(/^\d{4}-\d\d$/);
const text = z.string().nullish();
const common = {
  formatVersion: z.literal(FORMAT_VERSION),
  /** When the rest of the line was first seen as it is, by Pendra's clock. */
  seenAt: z.iso.datetime({ offset: true }),
};

const billLine = z.looseObject({
  ...common,
  kind: z.literal("bill"),
  month,
  totalGbp: z.number(),
  /** The day of the last merge. It keeps `seenAt` current while the total stands still. */
  checkedOn: text,
  keyFingerprint: text,
});
const rentalLine = z.looseObject({
  ...common,
  kind: z.literal("rental"),
  rentalId: z.string().min(1),
  stack: text,
  resource: text,
  /** `state` or `worker name`. */
  ownerFrom: text,
  workerId: text,
  workerName: text,
  status: text,
  gpuModelId: text,
  tierId: text,
  createdAt: text,
  startedAt: text,
  stoppedAt: text,
  pricePerHourGbp: z.number().nullish(),
  placement: z.record(z.string(), z.unknown()).nullish(),
  /** A charge has its own stack, so that moving a rental doesn't move its earlier months. */
  charges: z.record(month, z.looseObject({ costGbp: z.number(), stack: text })),
});
const line = z.discriminatedUnion("kind", [billLine, rentalLine]);

export type BillLine = z.infer<typeof billLine>;
export type RentalLine = z.infer<typeof rentalLine>;
export type Line = BillLine | RentalLine;

export class Ledger {
  /** By month. */
  readonly bills = new Map<string, BillLine>();
  /** By id. */
  readonly rentals = new Map<string, RentalLine>();
  readonly damaged: { number: number; text: string; why: string }[] = [];
  /** Bills by month, rentals by id and damaged lines, in the file's order, so that a merge makes a small diff. */
  private readonly order: (() => string)[] = [];

  /** Merges lines in any order to the same facts. Returns whether anything changed. */
  merge(lines: Line[]): boolean {
    const changed = lines.map((line) =>
      line.kind === "bill"
        ? this.put(this.bills, line.month, line, (older, newer) => ({ ...older, ...newer }))
        : this.put(this.rentals, line.rentalId, line, mergeRentals),
    );
    return changed.includes(true);
  }

  /**
   * Whether one look at Pendra was of another organisation. Pendra names none, so it goes by the key, and then by
   * whether that key knows any rental here. A ledger that records no key is judged only while it has a rental too
   * recent for Pendra to have forgotten.
   */
  isForeign(lines: Line[]): boolean {
    const keys = [...this.bills.values()].flatMap(({ keyFingerprint }) => keyFingerprint ?? []);
    const isOurs = (line: Line): boolean =>
      line.kind === "bill"
        ? keys.includes(line.keyFingerprint ?? "")
        : this.rentals.has(line.rentalId) && Boolean(line.status) && line.status !== UNKNOWN_TO_PENDRA;
    const isRecent = ({ seenAt }: Line): boolean =>
      Math.abs(Date.parse(lines[0]?.seenAt ?? "") - Date.parse(seenAt)) < 31 * DAY;
    return !lines.some(isOurs) && [...this.rentals.values()].some((line) => keys.length || isRecent(line));
  }

  keepDamaged(number: number, text: string, why: string): void {
    this.damaged.push({ number, text, why });
    this.order.push(() => text);
  }

  toString(): string {
    return this.order.map((write) => `${write()}\n`).join("");
  }

  private put<T extends Line>(
    lines: Map<string, T>,
    key: string,
    line: T,
    combine: (...byAge: T[]) => T,
  ): boolean {
    const known = lines.get(key);
    if (!known) {
      lines.set(key, line);
      this.order.push(() => JSON.stringify(lines.get(key)));
      return true;
    }
    // Of two writers, the one that looked first may be the last to write.
    const merged =
      Date.parse(line.seenAt) < Date.parse(known.seenAt) ? combine(line, known) : combine(known, line);
    if (isDeepStrictEqual({ ...merged, seenAt: known.seenAt }, known)) return false;
    lines.set(key, merged);
    return true;
  }
}

/** What is no longer known never erases what was. */
function mergeRentals(older: RentalLine, newer: RentalLine): RentalLine {
  const charges = { ...older.charges };
  for (const [month, charge] of Object.entries(newer.charges))
    charges[month] = { ...charges[month], ...omitNullish(charge) };
  const { stack, resource, ownerFrom } = older;
  const owner =
    ownerFrom === "state" && newer.ownerFrom !== "state" ? omitNullish({ stack, resource, ownerFrom }) : {};
  const stopped = older.status === "stopped" && { status: older.status };
  return { ...older, ...omitNullish(newer), ...owner, ...stopped, charges };
}

export function parseLedger(text: string, source: string): Ledger {
  const ledger = new Ledger();
  text.split(/\r\n|\r|\n/).forEach((written, index) => {
    if (written.trim() === "") return;
    // Trimming also drops the byte order mark that joining two files leaves.
    const json = parseJson(written.trim()) as Line | undefined;
    if (Number(json?.formatVersion) > FORMAT_VERSION)
      throw new PendraError(
        `Line ${index + 1} of ${source} was written by a newer pulumi-pendra. Upgrade the package.`,
      );
    const { error } = line.safeParse(json);
    // The line as it was read keeps the order of its fields.
    if (!error) return void ledger.merge([json as Line]);
    const why = json === undefined ? "it isn't JSON" : `its ${faultyField(error) ?? "content"} can't be read`;
    ledger.keepDamaged(index + 1, written, why);
  });

  const [first] = ledger.damaged;
  if (first && ledger.bills.size + ledger.rentals.size === 0) {
    throw new PendraError(
      `${source} isn't a ledger, and was left as it is. No line is a ledger's, from line ${first.number}, where ${first.why}. ` +
        "A ledger has one JSON object a line, in UTF-8 or in UTF-16 with a byte order mark.",
    );
  }
  return ledger;
}
