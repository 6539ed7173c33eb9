import * as endpoints from "../../api/endpoints";
import type { Placement, Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { optional } from "../../base/errors";
import type { Connection } from "../connection";
import { hasStarted } from "../rental/status";
import type { Limits } from "../terms";
import { NO_AUDIT_RECORD, placementBreach, priceBreach } from "./limits";

/** The audit record, or undefined if it can't be had just now. It is 404 until the rental has been placed. */
export async function peekPlacement(connection: Connection, id: string): Promise<Placement | undefined> {
  const placement = await optional(connection.callOnce(endpoints.placement(id), 5 * SECOND));
  if (placement) connection.onPlacement?.(placement);
  return placement;
}

/** How a rental that already exists breaks these limits, if it does. */
export async function findBreach(
  connection: Connection,
  rental: Rental,
  limits: Limits,
): Promise<string | undefined> {
  const overPrice = priceBreach(rental, limits);
  if (overPrice || !limits.requirePlacement) return overPrice;
  const placement = await connection.callIfKnown(endpoints.placement(rental.id));
  // One that is still booting is checked by its wait, when the record appears.
  if (!placement) return hasStarted(rental) ? NO_AUDIT_RECORD : undefined;
  connection.onPlacement?.(placement);
  return placementBreach(placement, limits);
}
