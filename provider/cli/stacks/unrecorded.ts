import type { Rental } from "../../api/schemas/compute";
import { parseTime } from "../../base/clock";
import type { Connection } from "../../core/connection";
import { hasStarted } from "../../core/rental/status";
import { lookForOrder } from "../../core/renting/tracing";
import {
  knownFrom,
  type OpenOrder,
  pendingOrders,
  rentalEntries,
  unansweredOrder,
} from "../../state/entries";
import type { Stack } from "./read";

/** A live rental that no entry holds, but that an order in a stack's state made or may have made. */
export interface Unrecorded {
  urn: string;
  /** An update that is running records its rental within moments of the worker's connecting. */
  ownership: "being created" | "lost";
}

const RECORDED_WITHIN_INTERVALS = 2;

/** By rental id. */
export async function findUnrecorded(
  connection: Connection,
  stacks: Stack[],
): Promise<Map<string, Unrecorded>> {
  const { client, clock } = connection;
  const stored = stacks.flatMap(rentalEntries);
  const orders: OpenOrder[] = [
    ...stacks
      .flatMap((stack) => pendingOrders(stack, stack.history ?? [], clock.now()))
      .filter(({ isSpent }) => !isSpent),
    ...stored.flatMap(({ urn, state }) => unansweredOrder(urn, state) ?? []),
  ];
  const known = knownFrom(stored);
  const isOverdue = (rental: Rental): boolean =>
    hasStarted(rental) &&
    !(
      client.serverNow() - parseTime(rental.startedAt) <
      RECORDED_WITHIN_INTERVALS * client.settings.rentIntervalMs
    );

  const found = new Map<string, Unrecorded>();
  for (const order of orders) {
    const finding = await lookForOrder(connection, order, known, Infinity);
    if (finding.outcome === "found" && !known.holds(finding.rental.id))
      found.set(finding.rental.id, {
        urn: order.urn,
        ownership: isOverdue(finding.rental) ? "lost" : "being created",
      });
    // With no proof, only a rental that is too young to have been recorded gets the benefit of the doubt.
    const young =
      finding.outcome === "in doubt" ? finding.candidates.filter((rental) => !isOverdue(rental)) : [];
    for (const { id } of young)
      if (!found.has(id)) found.set(id, { urn: order.urn, ownership: "being created" });
  }
  return found;
}
