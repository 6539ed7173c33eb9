import { z } from "zod";
import { isObject } from "../../base/collections";
import { decimal, flag, id, object, optional, price, rows, text, word } from "./lenient";

// In every schema, a field is required only if the provider can't work without it. Unknown fields pass through.

export const tier = object({
  /** The jurisdiction tier's id, such as `uk_region`. */
  tierId: id,
  label: text,
  /** Higher is stricter. */
  rank: decimal,
  description: text,
  pricePerHourGbp: price,
  /** False when the organisation's jurisdiction floor rules the tier out. */
  allowed: flag,
  /** False while the tier seems to be out of capacity. A hint, not a promise. */
  available: flag,
  /** The most system memory of any machine in the tier, or null if Pendra can't say. */
  maxRamGb: decimal,
});

export const gpu = object({
  /** What `RentedGpu` takes as `gpuModelId`. */
  gpuModelId: id,
  label: text,
  vendor: text,
  model: text,
  vramGb: decimal,
  generation: text,
  gpuCount: decimal,
  /** Only the tiers in which Pendra can place this GPU at present. */
  tiers: rows(tier).catch([]),
});

export const variant = object({
  /** What `RentedGpu` takes in `models`. */
  variantId: id,
  label: text,
  parameterSize: text,
  quantization: text,
  /** The memory that a single GPU needs to hold this variant. */
  minVramGb: decimal,
  /** The system memory that the machine needs, for a model that keeps a part of itself there. */
  minRamGb: decimal,
});

export const model = object({
  /** Names the model. To rent, use one of its variants' ids. */
  modelId: id,
  name: text,
  publisher: text,
  parameterSize: text,
  defaultVariantId: text,
  variants: rows(variant).catch([]),
});

const download = object({ total: decimal, completed: decimal, progressPct: decimal });

export const rental = object({
  id,
  /** `provisioning`, `running`, `stopped`, or a word that Pendra hasn't documented. */
  status: word,
  gpuModelId: text,
  /** The GPU's display name. */
  label: text,
  requestedTierId: text,
  tierLabel: text,
  workerId: text,
  /** The variant ids that were asked for. Null means unknown, not none. */
  models: optional(z.array(z.string())),
  pricePerHourGbp: price,
  accruedCostGbp: decimal,
  hoursBilled: decimal,
  /** Whether the worker is connected now. */
  connected: flag,
  /** When billing began. */
  startedAt: text,
  stoppedAt: text,
  createdAt: text,
  /** Pendra's account of a failure. */
  error: optional(z.string(), (error) => (isObject(error) ? (text.parse(error.message) ?? null) : null)),
  /** The last milestone of the boot. */
  bootPhase: text,
  /** Null unless a model is still downloading. One that can't be read counts as a download, so as not to look ready. */
  modelDownload: optional(download, () => download.parse({})),
});

/** Keeps a rental whose status can't be read, as `fallback` describes it. */
function despiteStatus(fallback: Partial<Rental>): z.ZodType<Rental> {
  return z.preprocess(
    (sent) => (isObject(sent) && !word.safeParse(sent.status).success ? { ...sent, ...fallback } : sent),
    rental,
  );
}

/** The reply to a POST. Once it has an id a GPU exists, so no other field may make it unreadable. */
export const newRental = despiteStatus({ status: "provisioning" });

/** A row of the list. Beside an unknown status, an error would make it look failed, or gone. */
export const rentalRow = despiteStatus({ status: "unknown", error: null });

export const placement = z.record(z.string(), z.unknown());

const spendLine = object({
  rentalId: id,
  gpuModelId: text,
  label: text,
  tierLabel: text,
  status: optional(word),
  pricePerHourGbp: price,
  /** Hours billed this month. */
  hours: decimal,
  /** The cost this month. */
  costGbp: decimal,
  startedAt: text,
  stoppedAt: text,
});

export const spend = object({
  /** The start of this calendar month. */
  periodStart: text,
  monthToDateGbp: decimal,
  /** Null when the organisation has no cap. */
  monthlyBudgetGbp: decimal,
  activeCount: decimal,
  /** One for each rental. */
  lines: rows(spendLine),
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
