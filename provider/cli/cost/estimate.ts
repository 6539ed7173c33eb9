import { total } from "../../base/money";
import type { Connection } from "../../core/connection";
import { needsStopping } from "../../core/rental/status";
import { readInventory } from "../organisation/inventory";
import { aMonth, type Budget, projectBill } from "../organisation/monthly";
import type { Stack } from "../stacks/read";
import { type Change, findChanges } from "./changes";
import type { Preview } from "./preview";

/** An amount with every first choice, and the most that it can be, which is null if nothing limits it. */
export interface Range {
  perHourGbp: number;
  perMonthGbp: number;
  mostPerHourGbp: number | null;
  mostPerMonthGbp: number | null;
}

export interface Estimate {
  stacks: string[];
  changes: (Change & { difference: Range })[];
  before: Range;
  after: Range;
  difference: Range;
  /** How many GPUs have no price, and count as nothing in `perHourGbp`. */
  unpriced: number;
  /** After the change. */
  budget: Budget;
  /** Why some stacks are left out of every figure. */
  failures: string[];
}

export async function estimate(
  connection: Connection,
  previews: { preview: Preview; stack: Stack }[],
  failures: string[] = [],
): Promise<Estimate> {
  const { rentals, spend } = await readInventory(connection);
  const stacks = await Promise.all(
    previews.map(({ preview, stack }) => findChanges(connection, rentals, preview, stack)),
  );
  const changes = stacks
    .flatMap((stack) => stack.changes)
    .map((change) => ({ ...change, difference: differenceOf(change) }));
  const billing = [
    ...new Map(stacks.flatMap((stack) => stack.billing).map((gpu) => [gpu.rentalId, gpu])).values(),
  ];

  const before = sum(billing.map(({ perHourGbp }) => range(perHourGbp ?? 0, perHourGbp)));
  const difference = sum(changes.map((change) => change.difference));
  const organisation = [...rentals.values()].filter(needsStopping).map((rental) => rental.pricePerHourGbp);
  const unpriced = [...billing, ...changes.map(({ starts }) => starts)].filter(
    (gpu) => gpu?.perHourGbp === null,
  );
  const now = connection.client.serverNow();
  return {
    stacks: stacks.map(({ stack }) => stack),
    changes,
    before,
    after: sum([before, difference]),
    difference,
    unpriced: unpriced.length,
    budget: projectBill(spend, [...organisation, difference.perHourGbp, ...unpriced.map(() => null)], now),
    failures,
  };
}

/** It goes by the most that the change can add, so that neither a fallback nor a hidden input gets round it. */
export function isWithin(
  { difference: { mostPerMonthGbp }, failures }: Estimate,
  maxIncreaseGbp: number,
): boolean {
  return failures.length === 0 && mostPerMonthGbp !== null && mostPerMonthGbp <= maxIncreaseGbp;
}

function differenceOf({ starts, stops }: Change): Range {
  const saved = stops?.perHourGbp ?? 0;
  const most = starts ? starts.mostPerHourGbp : 0;
  return range(total([starts?.perHourGbp, -saved]), most === null ? null : total([most, -saved]));
}

function sum(ranges: Range[]): Range {
  const mosts = ranges.map(({ mostPerHourGbp }) => mostPerHourGbp);
  return range(total(ranges.map(({ perHourGbp }) => perHourGbp)), mosts.includes(null) ? null : total(mosts));
}

function range(perHourGbp: number, mostPerHourGbp: number | null): Range {
  const mostPerMonthGbp = mostPerHourGbp === null ? null : aMonth(mostPerHourGbp);
  return { perHourGbp, perMonthGbp: aMonth(perHourGbp), mostPerHourGbp, mostPerMonthGbp };
}
