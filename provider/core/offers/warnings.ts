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
  const sharing = rentals.filter(
    (rental) => needsStopping(rental) && rental.models?.some((model) => includesId(models, model)),
  );
  const weaker = sharing.filter((rental) => rankOf(rental.requestedTierId, catalogue) < rank);
  const stricter = sharing.filter((rental) => rankOf(rental.requestedTierId, catalogue) > rank);
  const named = (some: Rental[]): string =>
    listed(some.map(({ id, requestedTierId }) => `${id} (${requestedTierId})`));
  const warnings = [
    weaker.length > 0 &&
      `The same model is served in a weaker tier, by ${named(weaker)}. ` +
        `Pendra routes requests by model, so some may run outside ${tierId}: placement shows only where this GPU runs.`,
    stricter.length > 0 &&
      `The same model is served in a stricter tier, by ${named(stricter)}. ` +
        `Pendra routes requests by model, so some that were meant for that tier may run on this GPU, in ${tierId}.`,
  ];
  return warnings.filter(Boolean).join(" ") || undefined;
}
