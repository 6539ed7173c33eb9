import type { Model, Variant } from "../../api/schemas/compute";
import { sameId } from "../../base/ids";
import { listed } from "../../base/text";
import { nearest } from "../../base/validation";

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

function explainUnknown(id: string, models: Model[], all: Variant[]): string {
  const model = models.find(({ modelId }) => sameId(modelId, id));
  if (model) {
    const own = model.variants.map(({ variantId }) => variantId);
    return `"${id}" is a model's id, not a variant's. Use "${model.defaultVariantId ?? own[0]}" (its variants: ${listed(own)}).`;
  }
  const guess = nearest(
    id,
    all.map(({ variantId }) => variantId),
  );
  return `Pendra lists no model variant "${id}".${guess ? ` Did you mean "${guess}"?` : ""}`;
}
