import { total } from "../../base/money";
import { aMonth } from "../../core/bill";
import type { Change } from "./changes";
import type { PricedGpu } from "./price";

/** An amount with every first choice and every fleet at its `min`, and at its top, which is null if nothing limits it. */
export interface Range {
  perHourGbp: number;
  perMonthGbp: number;
  mostPerHourGbp: number | null;
  mostPerMonthGbp: number | null;
}

export interface PricedChange extends Change {
  /** What changes, besides the GPU and its tier. */
  detail: string | null;
  difference: Range;
}

export function range(perHourGbp: number, mostPerHourGbp: number | null): Range {
  const mostPerMonthGbp = mostPerHourGbp === null ? null : aMonth(mostPerHourGbp);
  return { perHourGbp, perMonthGbp: aMonth(perHourGbp), mostPerHourGbp, mostPerMonthGbp };
}

export const rangeOf = (gpu: PricedGpu | null): Range =>
  range(gpu?.perHourGbp ?? 0, gpu ? gpu.mostPerHourGbp : 0);

export function sum(ranges: Range[]): Range {
  const mosts = ranges.map(({ mostPerHourGbp }) => mostPerHourGbp);
  return range(total(ranges.map(({ perHourGbp }) => perHourGbp)), mosts.includes(null) ? null : total(mosts));
}

/** A saving that isn't known counts at its least. */
export function minus(after: Range, { perHourGbp, mostPerHourGbp }: Range): Range {
  return sum([after, range(-perHourGbp, -(mostPerHourGbp ?? perHourGbp))]);
}
