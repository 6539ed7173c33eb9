import type { Gpu, Model } from "../../api/schemas/compute";
import { PendraError, type Result } from "../../base/errors";
import { includesId, sameId } from "../../base/ids";
import { describePrice } from "../../base/money";
import { listed } from "../../base/text";
import type { Mistake } from "../../base/validation";
import type { Terms } from "../terms";
import { findVariants, idsOf, isListedIn, nearMiss, whyNotTier } from "./ids";
import { allowedOffers, fits, type Needs, type Offer, offerOf, whyCrowded, whyUnfit } from "./offers";

export interface Choice {
  /** What to try, in order. Empty after a mistake, or when the choice can't be made yet. */
  candidates: Offer[];
  /** In Pendra's spelling. */
  models: string[];
  mistakes: Mistake[];
  warnings: string[];
  /** With no candidates: whatever would do is missing from the catalogue, and may come back. */
  soldOut?: boolean;
  /** What to add to the error if no capacity is found. */
  advice?: string;
}

/**
 * Holds the terms against the catalogue and picks the GPUs to try. A list that couldn't be read skips its
 * checks. So does a term whose value isn't known yet: it is left out, or for `gpuModelId`, empty.
 */
export function choose(terms: Partial<Terms>, catalogue: Result<Gpu[]>, models: Result<Model[]>): Choice {
  const choice: Choice = { candidates: [], models: terms.models ?? [], mistakes: [], warnings: [] };
  const needs: Needs = { variants: [], maxPricePerHourGbp: terms.maxPricePerHourGbp };
  const mistake = (property: string, reason: string): number => choice.mistakes.push({ property, reason });

  if (models instanceof PendraError) {
    choice.warnings.push(`The models weren't checked. ${models.message}`);
  } else {
    const { variants, errors } = findVariants(choice.models, models);
    for (const error of errors) mistake("models", error);
    needs.variants = variants;
    choice.models = idsOf(variants);
  }

  const { tierId, gpuModelId } = terms;
  if (catalogue instanceof PendraError) {
    choice.warnings.push(`The GPU, the tier and the price weren't checked. ${catalogue.message}`);
    return { ...choice, candidates: tierId ? unlisted(gpuModelId ?? [], tierId) : [] };
  }

  const gpuIds = catalogue.map((gpu) => gpu.gpuModelId);
  for (const id of gpuModelId ?? []) {
    const guess = !includesId(gpuIds, id) && nearMiss(id, gpuIds);
    if (guess) mistake("gpuModelId", `Pendra's catalogue has no GPU "${id}". Did you mean "${guess}"?`);
  }
  const wrongTier = tierId && whyNotTier(tierId, catalogue);
  if (wrongTier) mistake("tierId", wrongTier);
  // With the models' sizes unknown, the cheapest GPU would be a guess.
  const canChoose = gpuModelId ? gpuModelId.length > 0 : !(models instanceof PendraError);
  if (!tierId || !canChoose || choice.mistakes.length > 0) return choice;

  const inTier = allowedOffers(catalogue, tierId);
  const market = { catalogue, inTier, tierId: inTier[0]?.tierId ?? tierId };
  const found = gpuModelId ? chooseNamed(gpuModelId, market, needs) : chooseAny(market, needs);
  // A refused POST costs a minute, so what seems to be out of capacity goes last.
  found.candidates?.sort((a, b) => Number(b.available) - Number(a.available));
  return { ...choice, ...found, warnings: [...choice.warnings, ...(found.warnings ?? [])] };
}

interface Market {
  catalogue: Gpu[];
  /** In Pendra's spelling, if the catalogue has it. */
  tierId: string;
  /** Cheapest first. */
  inTier: Offer[];
}

const unlisted = (ids: string[], tierId: string): Offer[] =>
  ids.map((gpuModelId) => offerOf({ gpuModelId, tiers: [] }, tierId));

const notListed = (what: string): string =>
  `Pendra's catalogue has no ${what} just now. It may be sold out, or misspelt.`;

const noCapacity = ({ gpuModelId, tierId }: Offer): string =>
  `${gpuModelId} has no capacity in ${tierId} just now.`;

function chooseNamed(ids: string[], { catalogue, tierId, inTier }: Market, needs: Needs): Partial<Choice> {
  const gpus = ids.map((id) => catalogue.find((gpu) => sameId(gpu.gpuModelId, id)));
  const named = gpus.filter((gpu) => gpu !== undefined).map((gpu) => offerOf(gpu, tierId));
  const missing = ids.filter((_, index) => !gpus[index]);
  // What is sold out has no price in the catalogue, so its rental is held to the cap during the boot.
  const needsOf = ({ gpuModelId }: Offer): Needs =>
    inTier.some((offer) => offer.gpuModelId === gpuModelId) ? needs : { variants: needs.variants };
  const usable = named.filter((offer) => !whyUnfit(offer, needsOf(offer)));
  if (usable.length + missing.length === 0) return { mistakes: [explainNoFit(named, inTier, needs, true)] };

  const skips = usable.length > 0;
  const absences = [
    ...(inTier.length === 0 ? [notListed(`tier "${tierId}"`)] : []),
    ...missing.map((id) => notListed(`GPU "${id}"`) + (skips ? " It is skipped." : "")),
  ];
  return {
    candidates: skips ? usable : unlisted(missing, tierId),
    warnings: [...absences, ...named.flatMap((offer) => doubts(offer, needsOf(offer)))],
    advice: absences.join(" "),
  };
}

function chooseAny({ catalogue, tierId, inTier }: Market, needs: Needs): Partial<Choice> {
  if (inTier.length === 0) return { soldOut: true, warnings: [notListed(`tier "${tierId}"`)] };
  const fitting = inTier.filter((offer) => fits(offer, needs));
  const [first] = fitting;
  if (!first) {
    const mistake = explainNoFit(inTier, inTier, needs, false);
    const elsewhere = allowedOffers(catalogue.filter((gpu) => !isListedIn(gpu, tierId)));
    const absent = elsewhere.find((offer) => fits(offer, needs));
    if (!absent) return { mistakes: [mistake] };
    const hope = `${absent.gpuModelId} would do, and may be sold out in ${tierId} just now.`;
    return { soldOut: true, warnings: [`${mistake.reason} ${hope}`] };
  }
  if (first.pricePerHourGbp === null) {
    const reason =
      `The cheapest GPU can't be chosen, since price_per_hour_gbp can't be read for ` +
      `${listed(fitting.map((offer) => offer.gpuModelId))}. Name one in gpuModelId.`;
    return { mistakes: [{ property: "gpuModelId", reason }] };
  }

  // Nobody has agreed to pay more than the first choice, unless they set a cap.
  const candidates = fitting.filter(
    (offer) => needs.maxPricePerHourGbp !== undefined || offer.pricePerHourGbp === first.pricePerHourGbp,
  );
  const dearer = fitting[candidates.length];
  const advice =
    dearer &&
    `Nothing dearer than ${first.gpuModelId}, at ${describePrice(first.pricePerHourGbp)}, is rented unasked. To allow ` +
      `${dearer.gpuModelId}, at ${describePrice(dearer.pricePerHourGbp)}, set maxPricePerHourGbp or list it in gpuModelId.`;
  const shortage = dearer
    ? `${noCapacity(first)} ${advice}`
    : `No GPU that fits has capacity in ${tierId} just now.`;
  return { candidates, advice, warnings: candidates.some(({ available }) => available) ? [] : [shortage] };
}

function explainNoFit(considered: Offer[], inTier: Offer[], needs: Needs, named: boolean): Mistake {
  const anyPrice = { variants: needs.variants };
  const cheapest = inTier.find((offer) => fits(offer, anyPrice));
  const roomiest = inTier.toSorted((a, b) => (b.vramGb ?? 0) - (a.vramGb ?? 0));
  const examples = named ? considered : cheapest ? [cheapest] : roomiest.slice(0, 3);
  const reasons = examples.map((offer) => whyUnfit(offer, needs) ?? whyCrowded(offer, needs));
  const advice = cheapest
    ? `The cheapest GPU that fits in this tier is "${cheapest.gpuModelId}", at ${describePrice(cheapest.pricePerHourGbp)}.`
    : "No GPU in this tier fits. Choose smaller variants, or spread the models over several GPUs.";
  const onlyPrice = examples.some((offer) => fits(offer, anyPrice));
  return {
    property: onlyPrice ? "maxPricePerHourGbp" : named ? "gpuModelId" : "models",
    reason: `${reasons.join("; ")}. ${advice}`,
  };
}

function doubts(offer: Offer, needs: Needs): string[] {
  const unfit = whyUnfit(offer, needs);
  if (unfit) return [`${offer.gpuModelId} won't be tried: ${unfit}.`];
  const crowded = whyCrowded(offer, needs);
  const warnings = crowded ? [`The models may not all stay loaded: ${crowded}.`] : [];
  return offer.available ? warnings : [...warnings, noCapacity(offer)];
}
