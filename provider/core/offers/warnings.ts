import type { Gpu, Rental, Spend } from "../../api/schemas/compute";
import { includesId } from "../../base/ids";
import { pounds, total } from "../../base/money";
import { listed } from "../../base/text";
import { hoursLeftInMonth, monthToDate } from "../bill";
import { needsStopping } from "../rental/status";
import { rankOf } from "./tiers";

// Warnings about the state of the world, for a rental that is about to be made.

export function budgetWarning(spend: Spend, addedPerHourGbp: number, now: number): string | undefined {
  const budget = spend.monthlyBudgetGbp;
  if (typeof budget !== "number") return undefined;
  const spent = monthToDate(spend);
  const share = `${pounds(spent)} of ${pounds(budget)}`;
  if (spent >= budget) {
    return `This month's GPU budget is spent (${share}), so Pendra will refuse to rent. Raise it in the console.`;
  }

  const perHour =
    addedPerHourGbp + total(spend.lines.filter(needsStopping).map((line) => line.pricePerHourGbp));
  const hoursToBudget = (budget - spent) / perHour;
  if (hoursToBudget >= hoursLeftInMonth(now)) return undefined;
  return (
    `With the new rentals so far, the organisation's GPUs cost ${pounds(perHour)} an hour. Left running, they reach ` +
    `this month's budget (${share} spent) in about ${Math.round(hoursToBudget)} h.`
  );
}

export function residencyWarning(
  tierId: string,
  models: string[],
  rentals: Rental[],
  catalogue: Gpu[],
): string | undefined {
  const rank = rankOf(tierId, catalogue);
  const weaker = rentals.filter(
    (rental) =>
      needsStopping(rental) &&
      rental.models?.some((model) => includesId(models, model)) &&
      rankOf(rental.requestedTierId, catalogue) < rank,
  );
  if (weaker.length === 0) return undefined;
  return (
    `The same model is served in a weaker tier, by ${listed(weaker.map((rental) => `${rental.id} (${rental.requestedTierId})`))}. ` +
    `Pendra routes requests by model, so some may run outside ${tierId}: placement shows only where this GPU runs.`
  );
}
