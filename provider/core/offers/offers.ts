import type { Gpu, Tier, Variant } from "../../api/schemas/compute";
import { sameId } from "../../base/ids";
import { total } from "../../base/money";
import { overCap } from "../limits/limits";

/** A GPU in a tier: one thing that can be rented. */
export interface Offer {
  /** What `RentedGpu` takes as `gpuModelId`. */
  gpuModelId: string;
  gpuLabel: string;
  vramGb: number | null;
  /** What `RentedGpu` takes as `tierId`. */
  tierId: string;
  tierLabel: string;
  pricePerHourGbp: number | null;
  /** The most system memory of any machine in the tier, or null if Pendra can't say. */
  maxRamGb: number | null;
  /** False while the tier seems to be out of capacity. */
  available: boolean;
}

export interface Needs {
  variants: Variant[];
  maxPricePerHourGbp?: number;
}

/** A tier is missing from a GPU while Pendra can't place it there, so that pair is unavailable, not wrong. */
export function offerOf(gpu: Gpu, tierId: string): Offer {
  const tier: Tier = gpu.tiers.find((tier) => sameId(tier.tierId, tierId)) ?? { tierId, available: false };
  return {
    gpuModelId: gpu.gpuModelId,
    gpuLabel: gpu.label ?? gpu.gpuModelId,
    vramGb: gpu.vramGb ?? null,
    tierId: tier.tierId,
    tierLabel: tier.label ?? tier.tierId,
    pricePerHourGbp: tier.pricePerHourGbp ?? null,
    maxRamGb: tier.maxRamGb ?? null,
    available: tier.available !== false,
  };
}

/** Every pair that the organisation may rent, cheapest first. */
export function allowedOffers(catalogue: Gpu[], tierId?: string): Offer[] {
  const wanted = (tier: Tier): boolean => tier.allowed !== false && (!tierId || sameId(tier.tierId, tierId));
  const cost = (offer: Offer): number => offer.pricePerHourGbp ?? Number.MAX_VALUE;
  return catalogue
    .flatMap((gpu) => gpu.tiers.filter(wanted).map((tier) => offerOf(gpu, tier.tierId)))
    .sort((a, b) => cost(a) - cost(b));
}

/** Why an offer won't do, if it won't. A size that Pendra doesn't give rules nothing out. */
export function whyUnfit(offer: Offer, { variants, maxPricePerHourGbp: cap }: Needs): string | undefined {
  for (const variant of variants) {
    const shortage = memoryShortage(offer, [variant]);
    if (shortage) return `${variant.variantId} needs ${shortage}`;
  }
  if (cap === undefined) return undefined;
  return overCap(`${offer.gpuModelId} in ${offer.tierId}`, offer.pricePerHourGbp, cap);
}

/** Whether models share a GPU's memory isn't documented, so this is a doubt where `whyUnfit` is a certainty. */
export function whyCrowded(offer: Offer, { variants }: Needs): string | undefined {
  const shortage = memoryShortage(offer, variants);
  return shortage && `together the models need ${shortage}`;
}

export function fits(offer: Offer, needs: Needs): boolean {
  return !whyUnfit(offer, needs) && !whyCrowded(offer, needs);
}

function memoryShortage(offer: Offer, variants: Variant[]): string | undefined {
  const vram = total(variants.map(({ minVramGb }) => minVramGb));
  if (vram > (offer.vramGb ?? Infinity))
    return `${vram} GB of VRAM, but ${offer.gpuModelId} has ${offer.vramGb} GB`;
  const ram = total(variants.map(({ minRamGb }) => minRamGb));
  if (ram <= (offer.maxRamGb ?? Infinity)) return undefined;
  return `${ram} GB of system RAM, but ${offer.gpuModelId} machines in ${offer.tierId} have at most ${offer.maxRamGb} GB`;
}
