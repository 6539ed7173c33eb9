import { z } from "zod";

// In every schema, a field is required only if the provider can't work without it. Unknown fields pass through.

export const tier = z.looseObject({
  /** The jurisdiction tier's id, such as `uk_region`. */
  tierId: z.string(),
  label: z.string().nullish(),
  /** Higher is stricter. */
  rank: z.number().nullish(),
  description: z.string().nullish(),
  pricePerHourGbp: z.number().nullish(),
  /** False when the organisation's jurisdiction floor rules the tier out. */
  allowed: z.boolean().nullish(),
  /** False while the tier seems to be out of capacity. A hint, not a promise. */
  available: z.boolean().nullish(),
  /** The most system memory of any machine in the tier, or null if Pendra can't say. */
  maxRamGb: z.number().nullish(),
});

export const gpu = z.looseObject({
  /** What `RentedGpu` takes as `gpuModelId`. */
  gpuModelId: z.string(),
  label: z.string().nullish(),
  vendor: z.string().nullish(),
  model: z.string().nullish(),
  vramGb: z.number().nullish(),
  generation: z.string().nullish(),
  gpuCount: z.number().nullish(),
  /** Only the tiers in which Pendra can place this GPU at present. */
  tiers: z
    .array(tier)
    .nullish()
    .transform((tiers) => tiers ?? []),
});

export const variant = z.looseObject({
  /** What `RentedGpu` takes in `models`. */
  variantId: z.string(),
  label: z.string().nullish(),
  parameterSize: z.string().nullish(),
  quantization: z.string().nullish(),
  /** The memory that a single GPU needs to hold this variant. */
  minVramGb: z.number().nullish(),
  /** The system memory that the machine needs, for a model that keeps a part of itself there. */
  minRamGb: z.number().nullish(),
});

export const model = z.looseObject({
  /** Names the model. To rent, use one of its variants' ids. */
  modelId: z.string(),
  name: z.string().nullish(),
  publisher: z.string().nullish(),
  parameterSize: z.string().nullish(),
  defaultVariantId: z.string().nullish(),
  variants: z
    .array(variant)
    .nullish()
    .transform((variants) => variants ?? []),
});

export const rental = z.looseObject({
  id: z.string().min(1),
  /** `provisioning`, `running`, `stopped`, or a word that Pendra hasn't documented. */
  status: z.string(),
  gpuModelId: z.string().nullish(),
  /** The GPU's display name. */
  label: z.string().nullish(),
  requestedTierId: z.string().nullish(),
  tierLabel: z.string().nullish(),
  workerId: z.string().nullish(),
  /** The variant ids that were asked for. */
  models: z.array(z.string()).nullish(),
  pricePerHourGbp: z.number().nullish(),
  accruedCostGbp: z.number().nullish(),
  hoursBilled: z.number().nullish(),
  /** Whether the worker is connected now. */
  connected: z.boolean().nullish(),
  /** When billing began. */
  startedAt: z.string().nullish(),
  stoppedAt: z.string().nullish(),
  createdAt: z.string().nullish(),
  /** Pendra's account of a failure. */
  error: z.string().nullish(),
  /** The last milestone of the boot. */
  bootPhase: z.string().nullish(),
  /** Null unless a model is still downloading. */
  modelDownload: z
    .looseObject({
      total: z.number().nullish(),
      completed: z.number().nullish(),
      progressPct: z.number().nullish(),
    })
    .nullish(),
});

/** The reply to a POST. Once it has an id a GPU exists, so no other field may make it unreadable. */
export const newRental = z.union([
  rental,
  z.object({ id: z.string().min(1) }).transform(({ id }): Rental => ({ id, status: "provisioning" })),
]);

/** The list's shape isn't documented: an array, or an object with one array in it. */
export const rentals = z.preprocess((body) => {
  const arrays = Array.isArray(body) ? [] : Object.values(body ?? {}).filter(Array.isArray);
  return arrays.length === 1 ? arrays[0] : body;
}, z.array(rental));

export const placement = z.record(z.string(), z.unknown());

export const spendLine = z.looseObject({
  rentalId: z.string(),
  gpuModelId: z.string().nullish(),
  label: z.string().nullish(),
  tierLabel: z.string().nullish(),
  status: z.string().nullish(),
  pricePerHourGbp: z.number().nullish(),
  /** Hours billed this month. */
  hours: z.number().nullish(),
  /** The cost this month. */
  costGbp: z.number().nullish(),
  startedAt: z.string().nullish(),
  stoppedAt: z.string().nullish(),
});

export const spend = z.looseObject({
  /** The start of this calendar month. */
  periodStart: z.string().nullish(),
  monthToDateGbp: z.number().nullish(),
  /** Null when the organisation has no cap. */
  monthlyBudgetGbp: z.number().nullish(),
  activeCount: z.number().nullish(),
  /** One for each rental. */
  lines: z.array(spendLine),
});

/** A jurisdiction tier of one GPU, with its price. */
export type Tier = z.infer<typeof tier>;
/** A GPU model in the catalogue. */
export type Gpu = z.infer<typeof gpu>;
/** One quantization of a model. */
export type Variant = z.infer<typeof variant>;
/** A model that can be installed during the boot. */
export type Model = z.infer<typeof model>;
/** A rental as Pendra reports it. */
export type Rental = z.infer<typeof rental>;
/** The audit record of where a rental ran, under Pendra's own keys. */
export type Placement = z.infer<typeof placement>;
/** One rental's part of this month's bill. */
export type SpendLine = z.infer<typeof spendLine>;
/** This calendar month's GPU bill. */
export type Spend = z.infer<typeof spend>;
