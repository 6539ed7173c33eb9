import type { Spend } from "../../api/schemas/compute";
import { MINUTE } from "../../base/clock";
import { pounds, total } from "../../base/money";
import { hoursLeftInMonth, monthToDate } from "../../core/bill";

/** A twelfth of a year. */
export const HOURS_A_MONTH = 730;

const toPence = (amount: number): number => total([Number(amount.toFixed(2))]);
export const aMonth = (perHourGbp: number): number => toPence(perHourGbp * HOURS_A_MONTH);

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
  const hoursLeft = leftGbp > 0 ? leftGbp / perHourGbp : 0;
  const runsOut = hoursLeft >= 0 && hoursLeft < hoursLeftInMonth(now);
  return {
    monthToDateGbp,
    projectedGbp: toPence(monthToDateGbp + perHourGbp * hoursLeftInMonth(now)),
    monthlyBudgetGbp,
    budgetRunsOutAt: runsOut ? isoTime(now + hoursLeft * 60 * MINUTE) : null,
    isLowerBound: [spend.monthToDateGbp, ...prices].some((amount) => amount == null),
  };
}

export function describeBudget({
  monthToDateGbp,
  projectedGbp,
  monthlyBudgetGbp: budget,
  isLowerBound,
}: Budget): string {
  const course = `The organisation has spent ${pounds(monthToDateGbp)} this month, and is on course for ${isLowerBound ? "at least " : ""}${pounds(projectedGbp)}`;
  return budget === null
    ? `${course}.`
    : `${course}, ${projectedGbp > budget ? "over" : isLowerBound ? "against" : "within"} its budget of ${pounds(budget)}.`;
}

export function isoTime(time: number | undefined): string | null {
  return Number.isFinite(time) ? new Date(time ?? 0).toISOString().replace(/\.\d+/, "") : null;
}
