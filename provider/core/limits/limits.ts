import type { Placement, Rental } from "../../api/schemas/compute";
import { filterFields, isObject } from "../../base/collections";
import { includesId } from "../../base/ids";
import { pounds } from "../../base/money";
import { listed, quote } from "../../base/text";
import { hasStarted } from "../rental/status";
import type { Limits } from "../terms";

/** How a price breaks a cap, if it does. One that can't be read passes no cap. */
export function overCap(subject: string, price: number | null | undefined, cap: number): string | undefined {
  const limit = `the maxPricePerHourGbp of ${pounds(cap)}`;
  if (typeof price !== "number")
    return `${subject} has a price_per_hour_gbp that can't be read, so it may be over ${limit}`;
  return price > cap ? `${subject} costs ${pounds(price)} an hour, over ${limit}` : undefined;
}

/** The boot is free, so Pendra has until billing starts to show a price. */
export function priceBreach(rental: Rental, { maxPricePerHourGbp: cap }: Limits): string | undefined {
  const isDue = typeof rental.pricePerHourGbp === "number" || hasStarted(rental);
  return cap !== undefined && isDue ? overCap("it", rental.pricePerHourGbp, cap) : undefined;
}

export const NO_AUDIT_RECORD = "it has no readable audit record, so requirePlacement can't be checked";

export function placementBreach(placement: Placement, { requirePlacement }: Limits): string | undefined {
  const fields = fieldsOf(placement);
  for (const [path, allowed] of Object.entries(requirePlacement ?? {})) {
    const value = fields.get(path.trim());
    if (value === undefined) {
      return `its audit record has no field "${path}" for requirePlacement (the fields are: ${listed([...fields.keys()])})`;
    }
    // A list passes only if everything in it is allowed.
    const found = [value].flat().map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
    const words = allowed.map(String);
    if (value === null || found.length === 0 || !found.every((item) => includesId(words, item)))
      return `its placement has ${path} = ${quote(found.join(", "))}, and requirePlacement allows only ${listed(words)}`;
  }
  return undefined;
}

/** Whether the record shows a value that isn't allowed. A field that it lacks fails the rule, but proves nothing. */
export function isMisplaced(placement: Placement, { requirePlacement = {} }: Limits): boolean {
  const fields = fieldsOf(placement);
  const shown = filterFields(requirePlacement, (path) => fields.get(path.trim()) != null);
  return placementBreach(placement, { requirePlacement: shown }) !== undefined;
}

/** The record's values, by dotted path. */
export function fieldsOf(record: object, prefix: string = ""): Map<string, unknown> {
  const fields = Object.entries(record).flatMap(([key, value]): [string, unknown][] =>
    isObject(value) ? [...fieldsOf(value, `${prefix}${key}.`)] : [[prefix + key, value]],
  );
  return new Map(fields);
}

/** The record's values in one line. */
export function describePlacement(placement: object): string {
  const inWords = (value: unknown): string =>
    typeof value === "object" ? JSON.stringify(value) : `${value}`;
  return [...fieldsOf(placement).values()]
    .filter((value) => value !== null)
    .map(inWords)
    .join(", ");
}
