import type { Spend } from "../../api/schemas/compute";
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
}

export function projectBill(spend: Spend, perHourGbp: number, now: number): Budget {
  const monthToDateGbp = monthToDate(spend);
  return {
    monthToDateGbp,
    projectedGbp: toPence(monthToDateGbp + perHourGbp * hoursLeftInMonth(now)),
    monthlyBudgetGbp: spend.monthlyBudgetGbp ?? null,
  };
}

export function describeBudget({ monthToDateGbp, projectedGbp, monthlyBudgetGbp: budget }: Budget): string {
  const course = `The organisation has spent ${pounds(monthToDateGbp)} this month, and is on course for ${pounds(projectedGbp)}`;
  if (budget === null) return `${course}.`;
  return projectedGbp > budget
    ? `${course}, which is ${pounds(toPence(projectedGbp - budget))} over its budget of ${pounds(budget)}.`
    : `${course}, within its budget of ${pounds(budget)}.`;
}
