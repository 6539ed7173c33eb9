import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { PendraError } from "../../base/errors";
import { includesId, rentalId, sameId, sameIds } from "../../base/ids";
import { listed } from "../../base/text";
import type { Connection } from "../connection";
import { findBreach } from "../limits/audit";
import { describeEnd, hasEnded } from "../rental/status";
import type { Terms } from "../terms";

/** A rental that was read, and can't be taken over. */
export class AdoptionRefused extends PendraError {}

/** Reads a rental that is to be taken over, and throws unless it is live and on these terms. */
export async function findAdoptable(connection: Connection, id: string, terms: Terms): Promise<Rental> {
  const rental = await connection.callIfKnown(endpoints.rental(rentalId(id)));
  const why = rental
    ? await findMismatch(connection, rental, terms)
    : "Pendra doesn't know it, at least with this key";
  if (rental && !why) return rental;
  const advice = "Correct the inputs, or remove adoptId to rent a new GPU.";
  throw new AdoptionRefused(`Rental ${id} can't be adopted: ${why}. ${advice}`);
}

/** How a rental that exists differs from what these terms would rent, if it does. */
export async function findMismatch(
  connection: Connection,
  rental: Rental,
  terms: Terms,
): Promise<string | undefined> {
  return describeDifference(rental, terms) ?? findBreach(connection, rental, terms);
}

/** The same with no request, and so without the limits. */
export function describeDifference(rental: Rental, terms: Terms): string | undefined {
  const { requestedTierId, gpuModelId, models } = rental;
  if (hasEnded(rental)) return `it ${describeEnd(rental)}`;
  if (!sameId(requestedTierId, terms.tierId)) return `its tierId is ${requestedTierId}, not ${terms.tierId}`;
  if (terms.gpuModelId && !includesId(terms.gpuModelId, gpuModelId))
    return `its gpuModelId is ${gpuModelId}, not ${listed(terms.gpuModelId)}`;
  if (sameIds(models ?? [], terms.models)) return undefined;
  return `its models are ${listed(models ?? [])}, not ${listed(terms.models)}`;
}
