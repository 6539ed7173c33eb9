import type { Rental } from "../../api/schemas/compute";
import { describePrice, total } from "../../base/money";
import { listed } from "../../base/text";
import type { Offer } from "../../core/offers/offers";

/**
 * Adds up what a run's new rentals cost. A provider isn't told which resource is the last, so each line has the
 * total so far. Nor does a preview tell it of deletes, so the whole change is left to the `cost` command.
 */
export class Quotes {
  private readonly prices = new Map<string, number | undefined>();
  private readonly replaced = new Map<string, number>();

  /** Less what the GPUs that they replace cost. */
  get addedPerHourGbp(): number {
    return total([...this.prices].map(([urn, price]) => price && price - (this.replaced.get(urn) ?? 0)));
  }

  /** Notes the price of a live GPU that is to be replaced. */
  replaces(urn: string, { pricePerHourGbp }: Rental): void {
    if (pricePerHourGbp) this.replaced.set(urn, pricePerHourGbp);
  }

  /** Counts a new rental, and returns the line that says what it and the other new ones will cost. */
  add(urn: string, [first, ...others]: Offer[], baseUrl: string): string {
    this.prices.set(urn, first?.pricePerHourGbp ?? undefined);
    const fallbacks = others.map((offer) => `${offer.gpuModelId} at ${describePrice(offer.pricePerHourGbp)}`);
    const { protocol, host } = new URL(baseUrl);
    const line = [
      first
        ? `Will rent ${first.gpuLabel} in ${first.tierLabel} at ${describePrice(first.pricePerHourGbp)}`
        : "Will rent a GPU whose price isn't known yet",
      others.length > 0 ? ` (if it is refused: ${listed(fallbacks)})` : "",
      this.replaced.has(urn) ? `, in place of one at ${describePrice(this.replaced.get(urn))}` : "",
      // Plain http is allowed only on loopback.
      protocol === "http:" ? `, from the simulator at ${host}.` : ".",
    ].join("");

    const added = this.addedPerHourGbp;
    if (this.prices.size === 1 || added <= 0) return line;
    const unpriced = [...this.prices.values()].includes(undefined) ? "at least " : "";
    return `${line} New rentals so far: ${this.prices.size}, adding ${unpriced}${describePrice(added)}.`;
  }
}
