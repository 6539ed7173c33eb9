import { isObject, pick } from "../../base/collections";
import { orThrow } from "../../base/errors";
import { sentences } from "../../base/text";
import { type Properties, UNKNOWN } from "../../component/values";
import type { Connection } from "../../core/connection";
import { choose } from "../../core/offers/choice";
import { hasExpiry } from "../../core/terms";
import { type ReadInputs, readInputs } from "../../state/inputs";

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

type Quotation = { gpu: PricedGpu; notes: string[] };

/** A secret tells as little as a value that isn't known yet. A preview shows it as `[secret]`. */
export function inputsOf(inputs: Properties | null | undefined): ReadInputs {
  const hide = (_: string, value: unknown): unknown =>
    value === "[secret]" || (isObject(value) && "ciphertext" in value) ? UNKNOWN : value;
  return readInputs(JSON.parse(JSON.stringify(inputs ?? {}), hide) as Properties);
}

/** What the provider would rent for these inputs now. A note never quotes anyone's text. */
export async function priceNewRental(connection: Connection, inputs: ReadInputs): Promise<Quotation> {
  const { values, unknown } = inputs;
  const {
    maxPricePerHourGbp: cap = null,
    tierId = null,
    gpuModelId: [gpuModelId = null] = [],
  } = values ?? {};
  const unpriced = (why: string): Quotation => ({
    gpu: { rentalId: null, gpuModelId, tierId, perHourGbp: null, mostPerHourGbp: cap },
    notes: [
      sentences(
        `It can't be priced, since ${why}.`,
        cap && "Its maxPricePerHourGbp is the most that it can cost.",
      ),
    ],
  });
  if (!values) return unpriced("this version of pulumi-pendra can't read its inputs");
  const choosing = values.gpuModelId ? [] : ["models", "maxPricePerHourGbp"];
  const hidden = ["adoptId", "tierId", "gpuModelId", ...choosing].find((name) => unknown.has(name));
  if (hidden) return unpriced(`its ${hidden} is secret or not known yet`);

  const [catalogue, models] = await Promise.all([
    connection.catalogue.readWithRetries().then(orThrow),
    values.models?.length ? connection.models.readWithRetries().then(orThrow) : [],
  ]);
  const { candidates, mistakes } = choose(values, catalogue, models);
  const [first] = candidates;
  if (mistakes.length > 0) return unpriced("its inputs no longer fit Pendra's catalogue");
  if (!first || first.pricePerHourGbp === null)
    return unpriced("Pendra's catalogue has no price for it just now");

  const most = Math.max(...candidates.map(({ pricePerHourGbp }) => pricePerHourGbp ?? cap ?? Infinity));
  const note = sentences(
    most > first.pricePerHourGbp && "If its first choice has no capacity, a fallback may cost more.",
    hasExpiry(values) && "It has an expiry, so it may not run all month.",
  );
  const prices = { perHourGbp: first.pricePerHourGbp, mostPerHourGbp: Number.isFinite(most) ? most : null };
  return {
    gpu: { rentalId: null, ...pick(first, "gpuModelId", "tierId"), ...prices },
    notes: note ? [note] : [],
  };
}
