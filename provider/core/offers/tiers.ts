import type { Gpu } from "../../api/schemas/compute";
import { sameId } from "../../base/ids";
import { listed } from "../../base/text";
import { nearMiss } from "./near-miss";
import { allowedOffers } from "./offers";

export function isListedIn(gpu: Gpu, tierId: string): boolean {
  return gpu.tiers.some((tier) => sameId(tier.tierId, tierId));
}

/** The tier's rank, where higher is stricter. */
export function rankOf(tierId: string | null | undefined, catalogue: Gpu[]): number {
  return catalogue.flatMap((gpu) => gpu.tiers).find((tier) => sameId(tier.tierId, tierId))?.rank ?? NaN;
}

/**
 * Why a tier is certainly wrong, if it is. Pendra leaves out a tier that is sold out, so being absent isn't
 * enough. A jurisdiction is the user's decision, so this lists the tiers and suggests none.
 */
export function whyNotTier(tierId: string, catalogue: Gpu[]): string | undefined {
  if (allowedOffers(catalogue, tierId).length > 0) return undefined;
  const allowed = listed([...new Set(allowedOffers(catalogue).map((offer) => offer.tierId))].sort());
  const others = `The tiers that you can use are: ${allowed}.`;
  if (catalogue.some((gpu) => isListedIn(gpu, tierId))) {
    return `Your organisation's jurisdiction floor rules out "${tierId}". ${others}`;
  }
  const tierIds = catalogue.flatMap((gpu) => gpu.tiers.map((tier) => tier.tierId));
  return nearMiss(tierId, tierIds) && `No GPU is offered in a tier "${tierId}". ${others}`;
}
