import { isObject } from "../../api/schemas/lenient";
import { PendraError } from "../../base/errors";
import { type Properties, UNKNOWN } from "../../component/values";
import type { Connection } from "../../core/connection";
import { choose } from "../../core/offers/choice";
import { hasExpiry } from "../../core/terms";
import { readInputs, type ReadInputs } from "../../state/inputs";

/** A GPU on one side of a change. */
export interface PricedGpu {
  rentalId: string | null;
  gpuModelId: string | null;
  tierId: string | null;
  /** Null if it can't be known. */
  perHourGbp: number | null;
  /** With the dearest fallback. Null if nothing limits it. */
  mostPerHourGbp: number | null;
}

/** A secret tells as little as a value that isn't known yet. A preview shows it as `[secret]`. */
export function inputsOf(inputs: Properties | null | undefined): ReadInputs {
  const hide = (_: string, value: unknown): unknown =>
    value === "[secret]" || (isObject(value) && "ciphertext" in value) ? UNKNOWN : value;
  return readInputs(JSON.parse(JSON.stringify(inputs ?? {}), hide) as Properties);
}

/** What the provider would rent for these inputs now. A note never quotes anyone's text. */
export async function priceNewRental(
  connection: Connection,
  { values, unknown }: ReadInputs,
): Promise<{ gpu: PricedGpu; note?: string }> {
  const cap = values?.maxPricePerHourGbp ?? null;
  const offer = (gpuModelId: string | null = null, tierId: string | null = null): PricedGpu => ({
    rentalId: null,
    gpuModelId,
    tierId,
    perHourGbp: null,
    mostPerHourGbp: cap,
  });
  const unpriced = (why: string): { gpu: PricedGpu; note: string } => ({
    gpu: offer(values?.gpuModelId?.[0], values?.tierId),
    note: `It can't be priced, since ${why}.${cap === null ? "" : " Its maxPricePerHourGbp is the most that it can cost."}`,
  });
  if (!values) return unpriced("this version of pulumi-pendra can't read its inputs");
  const choosing = values.gpuModelId ? [] : ["models", "maxPricePerHourGbp"];
  const hidden = ["adoptId", "tierId", "gpuModelId", ...choosing].find((name) => unknown.has(name));
  if (hidden) return unpriced(`its ${hidden} is secret or not known yet`);

  const [catalogue, models] = await Promise.all([
    connection.catalogue.readWithRetries(Infinity),
    values.models?.length ? connection.models.readWithRetries(Infinity) : [],
  ]);
  if (catalogue instanceof PendraError) throw catalogue;
  if (models instanceof PendraError) throw models;
  const { candidates, mistakes } = choose(values, catalogue, models);
  const [first] = candidates;
  if (mistakes.length > 0) return unpriced("its inputs no longer fit Pendra's catalogue");
  if (!first || first.pricePerHourGbp === null)
    return unpriced("Pendra's catalogue has no price for it just now");

  const most = Math.max(...candidates.map(({ pricePerHourGbp }) => pricePerHourGbp ?? cap ?? Infinity));
  const notes = [
    most > first.pricePerHourGbp && "If its first choice has no capacity, a fallback may cost more.",
    hasExpiry(values) && "It has an expiry, so it may not run all month.",
  ];
  const prices = { perHourGbp: first.pricePerHourGbp, mostPerHourGbp: Number.isFinite(most) ? most : null };
  return {
    gpu: { ...offer(first.gpuModelId, first.tierId), ...prices },
    note: notes.filter(Boolean).join(" "),
  };
}
