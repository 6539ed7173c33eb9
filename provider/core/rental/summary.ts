import type { Rental } from "../../api/schemas/compute";
import { fieldsOf } from "../limits/limits";
import { describePrice } from "./status";

/** The lasting record of a rental, for the log of an unattended run. */
export function describeRental(rental: Rental, placement: object | undefined): string {
  return (
    `rental ${rental.id}, worker ${rental.workerId ?? "unknown"}, ${rental.gpuModelId} in ${rental.requestedTierId} ` +
    `at ${describePrice(rental.pricePerHourGbp)}, placement ${placement ? describePlacement(placement).slice(0, 1000) : "unknown"}`
  );
}

/** Each value under the dotted path by which `requirePlacement` names it. */
function describePlacement(placement: object): string {
  const inWords = (value: unknown): string =>
    typeof value === "object" ? JSON.stringify(value) : String(value);
  return [...fieldsOf(placement)].map(([path, value]) => `${path}=${inWords(value)}`).join(", ");
}
