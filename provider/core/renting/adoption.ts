import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { attempt, PendraError } from "../../base/errors";
import { includesId, rentalId, sameId, sameIds } from "../../base/ids";
import { listed } from "../../base/text";
import type { Connection } from "../connection";
import { findBreach } from "../limits/compliance";
import { describeEnd, hasEnded } from "../rental/status";
import type { Terms } from "../terms";

/** A rental that was read, and can't be taken over. */
export class AdoptionRefused extends PendraError {}

/** Reads a rental that is to be taken over, and throws unless it is live and on these terms. */
export async function findAdoptable(connection: Connection, id: string, terms: Terms): Promise<Rental> {
  const rental = await attempt(connection.client.call(endpoints.rental(rentalId(id))));
  const refuse = (why: string): AdoptionRefused =>
    new AdoptionRefused(
      `Rental ${id} can't be adopted: ${why}. Correct the inputs, or remove adoptId to rent a new GPU.`,
    );

  if (hasStatus(rental, 404)) throw refuse("Pendra doesn't know it, at least with this key");
  if (rental instanceof PendraError) throw rental;
  const why = await findMismatch(connection, rental, terms);
  if (why) throw refuse(why);
  return rental;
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
  if (hasEnded(rental)) return `it ${describeEnd(rental)}`;
  if (!sameId(rental.requestedTierId, terms.tierId))
    return `its tierId is ${rental.requestedTierId}, not ${terms.tierId}`;
  if (terms.gpuModelId && !includesId(terms.gpuModelId, rental.gpuModelId)) {
    return `its gpuModelId is ${rental.gpuModelId}, not ${listed(terms.gpuModelId)}`;
  }
  const models = rental.models ?? [];
  return sameIds(models, terms.models)
    ? undefined
    : `its models are ${listed(models)}, not ${listed(terms.models)}`;
}
