import { z } from "zod";
import { id, list, price, unwrap } from "../../api/schemas/lenient";
import type { CatalogueEntry, ModelEntry } from "../../testing/simulator/stock";

// The files that `save-catalogue` writes and `simulate` reads. They keep Pendra's own keys.

/** The rows of a reply that have this id, with nothing else changed. */
export function asSent(idField: string): z.ZodType<object[]> {
  return list(z.looseObject({ [idField]: id }));
}

const listOrNone = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z.preprocess((items) => items ?? [], z.array(item));

// People edit these files, so a price that can't be read is an error, and isn't passed over.
const tier = z.looseObject({
  tier_id: id,
  price_per_hour_gbp: price.pipe(z.number({ error: "must be a number of pounds, such as 1.15" })),
});

export const savedCatalogue: z.ZodType<CatalogueEntry[]> = z.preprocess(
  unwrap,
  z.array(z.looseObject({ gpu_model_id: id, tiers: listOrNone(tier) })),
);

export const savedModels: z.ZodType<ModelEntry[]> = z.preprocess(
  unwrap,
  z.array(z.looseObject({ model_id: id, variants: listOrNone(z.looseObject({ variant_id: id })) })),
);
