import type { Spend } from "../api/schemas/compute";
import { MINUTE } from "../base/clock";
import { total } from "../base/money";

/** If the total can't be read, the lines still add up to most of it. */
export function monthToDate({ monthToDateGbp, lines }: Spend): number {
  return monthToDateGbp ?? total(lines.map(({ costGbp }) => costGbp));
}

export function hoursLeftInMonth(now: number): number {
  const today = new Date(now);
  return (Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1) - now) / (60 * MINUTE);
}
