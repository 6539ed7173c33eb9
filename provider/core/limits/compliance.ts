import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { attempt, PendraError } from "../../base/errors";
import type { Connection } from "../connection";
import { hasStarted } from "../rental/status";
import type { Limits } from "../terms";
import { NO_AUDIT_RECORD, placementBreach, priceBreach } from "./limits";

/** How a rental that already exists breaks these limits, if it does. */
export async function findBreach(
  { client, onPlacement }: Connection,
  rental: Rental,
  limits: Limits,
): Promise<string | undefined> {
  const overPrice = priceBreach(rental, limits);
  if (overPrice || !limits.requirePlacement) return overPrice;

  const placement = await attempt(client.call(endpoints.placement(rental.id)));
  // One that is still booting is checked by its wait, when the record appears.
  if (hasStatus(placement, 404)) return hasStarted(rental) ? NO_AUDIT_RECORD : undefined;
  if (placement instanceof PendraError) throw placement;
  onPlacement?.(placement);
  return placementBreach(placement, limits);
}
