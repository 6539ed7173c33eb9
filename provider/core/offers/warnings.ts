import type { Gpu, Rental, Spend } from "../../api/schemas/compute";
import { HOUR, parseTime } from "../../base/clock";
import { includesId } from "../../base/ids";
import { describePrice, pounds, total } from "../../base/money";
import { listed, sentences } from "../../base/text";
import { projectBill } from "../bill";
import { needsStopping } from "../rental/status";
import { rankOf } from "./ids";

// Warnings about the state of the world, for a rental that is about to be made.

export function budgetWarning(spend: Spend, addedPerHourGbp: number, now: number): string | undefined {
  const prices = [addedPerHourGbp, ...spend.lines.filter(needsStopping).map((line) => line.pricePerHourGbp)];
  const {
    monthToDateGbp: spent,
    monthlyBudgetGbp: budget,
    budgetRunsOutAt,
  } = projectBill(spend, prices, now);
  if (budget === null || !budgetRunsOutAt) return undefined;
  const share = `${pounds(spent)} of ${pounds(budget)}`;
  return spent >= budget
    ? `This month's GPU budget is spent (${share}), so Pendra will refuse to rent. Raise it in the console.`
    : `With the new rentals so far, the organisation's GPUs cost ${describePrice(total(prices))}. Left running, they reach ` +
        `this month's budget (${share} spent) in about ${Math.round((parseTime(budgetRunsOutAt) - now) / HOUR)} h.`;
}

export function residencyWarning(tierId: string, models: string[], all: Rental[], catalogue: Gpu[]): string {
  const sharing = all.filter(
    (rental) => needsStopping(rental) && rental.models?.some((id) => includesId(models, id)),
  );
  const warning = (side: string, sign: number, risk: string): string | false => {
    const named = sharing
      .filter((rental) => sign * (rankOf(rental.requestedTierId, catalogue) - rankOf(tierId, catalogue)) > 0)
      .map(({ id, requestedTierId }) => `${id} (${requestedTierId})`);
    const served = `The same model is served in a ${side} tier, by ${listed(named)}.`;
    return named.length > 0 && `${served} Pendra routes requests by model, so some ${risk}.`;
  };
  return sentences(
    warning("weaker", -1, `may run outside ${tierId}: placement shows only where this GPU runs`),
    warning("stricter", 1, `that were meant for that tier may run on this GPU, in ${tierId}`),
  );
}
