import { distance } from "fastest-levenshtein";
import type { Gpu, Model, Variant } from "../../api/schemas/compute";
import { distinct } from "../../base/collections";
import { sameId } from "../../base/ids";
import { listed } from "../../base/text";
import { nearest } from "../../base/validation";
import { allowedOffers } from "./offers";

// Holds the ids that a user typed against those that Pendra lists.

export function isListedIn(gpu: Gpu, tierId: string): boolean {
  return gpu.tiers.some((tier) => sameId(tier.tierId, tierId));
}

export const allowedTiers = (catalogue: Gpu[]): string[] =>
  distinct(allowedOffers(catalogue).map(({ tierId }) => tierId)).sort();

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
  const others = `The tiers that you can use are: ${listed(allowedTiers(catalogue))}.`;
  if (catalogue.some((gpu) => isListedIn(gpu, tierId))) {
    return `Your organisation's jurisdiction floor rules out "${tierId}". ${others}`;
  }
  const tierIds = catalogue.flatMap((gpu) => gpu.tiers.map((tier) => tier.tierId));
  return nearMiss(tierId, tierIds) && `No GPU is offered in a tier "${tierId}". ${others}`;
}

/** Finds the variants that were asked for, in Pendra's spelling, and explains the ids that match none. */
export function findVariants(ids: string[], models: Model[]): { variants: Variant[]; errors: string[] } {
  const all = models.flatMap((model) => model.variants);
  const variants: Variant[] = [];
  const errors: string[] = [];

  for (const id of ids) {
    // A model's id can differ from its first variant's by letter case alone. Spelt exactly, it names the
    // model, and leaves open which variant was meant.
    const namesModel = models.some((model) => model.modelId === id);
    const variant =
      all.find(({ variantId }) => variantId === id) ??
      (namesModel ? undefined : all.find(({ variantId }) => sameId(variantId, id)));
    if (variant) variants.push(variant);
    else errors.push(explainUnknown(id, models, all));
  }
  return { variants, errors };
}

export const idsOf = (variants: Variant[]): string[] => variants.map(({ variantId }) => variantId);

function explainUnknown(id: string, models: Model[], all: Variant[]): string {
  const model = models.find(({ modelId }) => sameId(modelId, id));
  if (model) {
    const own = idsOf(model.variants);
    return `"${id}" is a model's id, not a variant's. Use "${model.defaultVariantId ?? own[0]}" (its variants: ${listed(own)}).`;
  }
  const guess = nearest(id, idsOf(all));
  return `Pendra lists no model variant "${id}".${guess ? ` Did you mean "${guess}"?` : ""}`;
}

const partsOf = (id: string): string[] => id.toLowerCase().match(/[\p{L}\d]+/gu) ?? [];
const sorted = (text: string): string => [...text].sort().join("");

/**
 * The listed id that this one is surely a slip for. Real ids can be one character apart (gpu_a100_80 and
 * gpu_h100_80, uk_region and us_region), so a small distance alone can't tell a slip from something sold out.
 */
export function nearMiss(typed: string, ids: string[]): string | undefined {
  const parts = partsOf(typed);
  return ids.find((id) => {
    const listed = partsOf(id);
    const isShortened = parts.every((part) => listed.includes(part));
    const isMistyped =
      parts.length === listed.length && parts.every((part, index) => isSlip(part, listed[index] ?? ""));
    return isShortened || isMistyped || parts.join("") === listed.join("");
  });
}

/** Swapped characters, or a misspelt word. A different number or a short code names something else. */
function isSlip(typed: string, listed: string): boolean {
  const isWord = /^\p{L}{3,}$/u.test(listed);
  return sorted(typed) === sorted(listed) || (isWord && distance(typed, listed) <= listed.length / 3);
}
