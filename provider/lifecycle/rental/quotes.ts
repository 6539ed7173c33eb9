import { total } from "../../base/money";
import { listed } from "../../base/text";
import type { Offer } from "../../core/offers/offers";
import { describePrice } from "../../core/rental/status";

/**
 * Adds up what a run's new rentals cost. A provider isn't told which resource is the last, so each line has the
 * total so far. Nor does a preview tell it of deletes, so the net change is left to the `cost` command.
 */
export class Quotes {
  private readonly prices = new Map<string, number | undefined>();

  get addedPerHourGbp(): number {
    return total(this.prices.values());
  }

  /** Counts a new rental, and returns the line that says what it and the other new ones will cost. */
  add(urn: string, [first, ...others]: Offer[]): string {
    this.prices.set(urn, first?.pricePerHourGbp ?? undefined);
    const fallbacks = others.map((offer) => `${offer.gpuModelId} at ${describePrice(offer.pricePerHourGbp)}`);
    const rental = first
      ? `Will rent ${first.gpuLabel} in ${first.tierLabel} at ${describePrice(first.pricePerHourGbp)}` +
        (others.length > 0 ? ` (if it is refused: ${listed(fallbacks)})` : "")
      : "Will rent a GPU whose price isn't known yet";

    const unpriced = [...this.prices.values()].includes(undefined) ? "at least " : "";
    return `${rental}. New rentals so far: ${this.prices.size}, adding ${unpriced}${describePrice(this.addedPerHourGbp)}.`;
  }
}
