// What the simulator offers by default. The L4 and Qwen 3.5 4B have the figures of Pendra's documentation;
// everything else is made up.

/** A GPU as `GET /compute/catalogue` sends it. */
export interface CatalogueEntry {
  gpu_model_id: string;
  label?: string;
  vram_gb?: number;
  tiers: CatalogueTier[];
  [field: string]: unknown;
}

export interface CatalogueTier {
  tier_id: string;
  label?: string;
  price_per_hour_gbp: number;
  allowed?: boolean;
  available?: boolean;
  max_ram_gb?: number | null;
  [field: string]: unknown;
}

/** A model as `GET /compute/models` sends it. */
export interface ModelEntry {
  model_id: string;
  /** Its kind in `GET /models?type=`. By default `"embedding"` if the variant's id has "embed", or else `"chat"`. */
  type?: string;
  variants: {
    variant_id: string;
    min_vram_gb?: number;
    min_ram_gb?: number | null;
    [field: string]: unknown;
  }[];
  [field: string]: unknown;
}

const TIERS = [
  { tier_id: "uk_region", label: "UK Hosted", rank: 3, description: "In the UK." },
  { tier_id: "global", label: "Global", rank: 1, description: "Anywhere." },
];

/** It has a price for each of the tiers. */
function gpu(
  model: string,
  vram: number,
  generation: string,
  ram: number | null,
  ...prices: number[]
): CatalogueEntry {
  const open = { allowed: true, available: true, max_ram_gb: ram };
  const tiers = TIERS.map((tier, index) => ({ ...tier, price_per_hour_gbp: prices[index] ?? 0, ...open }));
  const names = { gpu_model_id: `gpu_${model.toLowerCase()}_${vram}`, label: `NVIDIA ${model} ${vram}GB` };
  return { ...names, vendor: "NVIDIA", model, vram_gb: vram, generation, gpu_count: 1, tiers };
}

export function defaultCatalogue(): CatalogueEntry[] {
  return [
    gpu("L4", 24, "Ada Lovelace", 48, 1.15, 1.05),
    gpu("H100", 80, "Hopper", null, 3.4, 2.9),
    gpu("L40S", 48, "Ada Lovelace", 96, 1.9, 1.6),
  ];
}

/** `vram` has what each quantization needs. The first is the default, whose id has no suffix. */
function model(id: string, name: string, vram: Record<string, number>, ram?: number): ModelEntry {
  const [size, defaultId] = [{ parameter_size: id.split(":")[1] }, id.toLowerCase()];
  const variants = Object.entries(vram).map(([quantization, gb], index) => ({
    variant_id: index === 0 ? defaultId : `${defaultId}-${quantization.toLowerCase()}`,
    label: quantization,
    ...size,
    quantization,
    min_vram_gb: gb,
    ...(ram && { min_ram_gb: ram }),
  }));
  return { model_id: id, name, publisher: "Alibaba", ...size, default_variant_id: defaultId, variants };
}

export function defaultModels(): ModelEntry[] {
  return [
    model("qwen3.5:4B", "Qwen 3.5 · 4B", { Q4_K_M: 6, Q6_K: 7, Q8_0: 8 }),
    model("qwen3.6:27B", "Qwen 3.6 · 27B", { Q4_K_M: 20, Q8_0: 34 }),
    model("qwen3.5:122B", "Qwen 3.5 · 122B", { Q4_K_M: 22 }, 80),
    { ...model("qwen3-embedding:4B", "Qwen 3 Embedding · 4B", { Q4_K_M: 6 }), type: "embedding" },
    { ...model("qwen-image:20B", "Qwen Image · 20B", { Q4_K_M: 16 }), type: "image" },
  ];
}

/** Pendra doesn't document the audit record's field names, so these are made up. */
export function defaultPlacement(tierId: string): object {
  const inUk = tierId.startsWith("uk");
  return {
    delivered_tier_id: tierId,
    operator: { legal_entity: "Simulated Hosting Ltd", domicile: inUk ? "GB" : "US" },
    region: inUk ? "uk-london" : "us-east",
  };
}
