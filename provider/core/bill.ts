import type { Spend } from "../api/schemas/compute";
import { HOUR, isoTime } from "../base/clock";
import { pounds, total } from "../base/money";

/** A twelfth of a year. */
export const HOURS_A_MONTH = 730;

const toPence = (amount: number): number => total([Number(amount.toFixed(2))]);
export const aMonth = (perHourGbp: number): number => toPence(perHourGbp * HOURS_A_MONTH);

/** If the total can't be read, the lines still add up to most of it. */
export function monthToDate({ monthToDateGbp, lines }: Spend): number {
  return monthToDateGbp ?? total(lines.map(({ costGbp }) => costGbp));
}

export function endOfMonth(time: number): number {
  return Date.UTC(new Date(time).getUTCFullYear(), new Date(time).getUTCMonth() + 1);
}

/** The organisation's bill for this calendar month. */
export interface Budget {
  monthToDateGbp: number;
  /** By the end of the month, if nothing more changes. */
  projectedGbp: number;
  monthlyBudgetGbp: number | null;
  /** At the present rate, if that is within the month. */
  budgetRunsOutAt: string | null;
  /** Some price or cost can't be read, so the true figures may be higher. */
  isLowerBound: boolean;
}

/** `prices` are those of the organisation's live GPUs, an hour. */
export function projectBill(spend: Spend, prices: (number | null | undefined)[], now: number): Budget {
  const { monthlyBudgetGbp = null } = spend;
  const [monthToDateGbp, perHourGbp] = [monthToDate(spend), total(prices)];
  const leftGbp = (monthlyBudgetGbp ?? Infinity) - monthToDateGbp;
  const runsOutAt = now + (leftGbp > 0 ? leftGbp / perHourGbp : 0) * HOUR;
  return {
    monthToDateGbp,
    projectedGbp: toPence(monthToDateGbp + (perHourGbp * (endOfMonth(now) - now)) / HOUR),
    monthlyBudgetGbp,
    budgetRunsOutAt: runsOutAt >= now && runsOutAt < endOfMonth(now) ? isoTime(runsOutAt) : null,
    isLowerBound: [spend.monthToDateGbp, ...prices].some((amount) => amount == null),
  };
}

export function describeBudget({ monthlyBudgetGbp: budget, projectedGbp, ...bill }: Budget): string {
  const spent = `The organisation has spent ${pounds(bill.monthToDateGbp)} this month`;
  const course = `${spent}, and is on course for ${bill.isLowerBound ? "at least " : ""}${pounds(projectedGbp)}`;
  if (budget === null) return `${course}.`;
  const side = projectedGbp > budget ? "over" : bill.isLowerBound ? "against" : "within";
  return `${course}, ${side} its budget of ${pounds(budget)}.`;
}
