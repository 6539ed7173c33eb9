import type { Rental } from "../../api/schemas/compute";
import { listed } from "../../base/text";
import { fieldsOf } from "../limits/limits";
import { describePrice } from "./status";

/** A rental in one line. Its placement is for when the state is about to lose that. */
export function describeRental(rental: Rental, placement: object | undefined): string {
  const { id, models, gpuModelId, requestedTierId, pricePerHourGbp } = rental;
  const what = `${models?.length ? `${listed(models)} on ` : ""}${gpuModelId}`;
  const inWords = (value: unknown): string =>
    typeof value === "object" ? JSON.stringify(value) : String(value);
  const where = placement
    ? `, placed at ${[...fieldsOf(placement).values()].map(inWords).join(", ").slice(0, 1000)}`
    : ` in ${requestedTierId} at ${describePrice(pricePerHourGbp)}`;
  return `${what}${where} (rental ${id}).`;
}
