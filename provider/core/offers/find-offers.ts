import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { PendraError } from "../../base/errors";
import { distinctIds } from "../../base/ids";
import type { Terms } from "../terms";
import { allowedOffers, fits, type Offer } from "./offers";
import { whyNotTier } from "./tiers";
import { findVariants } from "./variants";

/** The offers that fit, cheapest first, by the rules that a `RentedGpu` with no `gpuModelId` goes by. */
export async function findOffers(
  client: Client,
  { tierId, models = [], maxPricePerHourGbp }: Partial<Terms>,
): Promise<Offer[]> {
  const [catalogue, listed] = await Promise.all([
    client.call(endpoints.catalogue),
    models.length > 0 ? client.call(endpoints.models) : [],
  ]);
  const { variants, errors } = findVariants(distinctIds(models), listed);
  const wrongTier = tierId && whyNotTier(tierId, catalogue);
  if (wrongTier) errors.push(wrongTier);
  if (errors.length > 0) throw new PendraError(errors.join(" "));
  return allowedOffers(catalogue, tierId).filter((offer) => fits(offer, { variants, maxPricePerHourGbp }));
}
