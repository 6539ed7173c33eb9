import { traceOrders } from "../../actions/orders";
import type { Rental } from "../../api/schemas/compute";
import { mayBeAtLeast, parseTime } from "../../base/clock";
import type { Connection } from "../../core/connection";
import { hasStarted } from "../../core/rental/status";
import { knownRentals } from "../../rules/holders";
import type { Fate } from "../../rules/orders";
import { NO_PROGRAM, type View } from "../../rules/view";
import { stackStateOf } from "../../state/snapshot";
import type { Stack } from "./read";

/** A live rental that no entry holds, but that an order in a stack's state made or may have made. */
export interface Unrecorded {
  urn: string;
  /** An update that is running records its rental within moments of the worker's connecting. */
  ownership: "being created" | "lost";
}

const RECORDED_WITHIN_INTERVALS = 2;

/** These stacks as the rules see them, with no program. */
export function viewOfStacks({ clock }: Connection, stacks: Stack[]): View {
  const states = stacks.map((stack) => stackStateOf(stack, stack.history ?? [], clock.now()));
  return {
    ...NO_PROGRAM,
    entries: states.flatMap(({ entries }) => entries),
    orders: states.flatMap(({ orders }) => orders),
  };
}

/** What became of the orders that aren't spent, by one look. */
export function traceOpenOrders(connection: Connection, view: View): Promise<Fate[]> {
  const known = knownRentals(view);
  return traceOrders(
    connection,
    view.orders.filter(({ isSpent }) => !isSpent),
    () => known,
  );
}

/** By rental id. */
export async function findUnrecorded(
  connection: Connection,
  stacks: Stack[],
): Promise<Map<string, Unrecorded>> {
  const { client } = connection;
  const isOverdue = (rental: Rental): boolean =>
    hasStarted(rental) &&
    mayBeAtLeast(
      client.serverNow() - parseTime(rental.startedAt),
      RECORDED_WITHIN_INTERVALS * client.settings.rentIntervalMs,
    );

  const found = new Map<string, Unrecorded>();
  for (const fate of await traceOpenOrders(connection, viewOfStacks(connection, stacks))) {
    const { urn, keptAs } = fate.order;
    if (fate.outcome === "lost")
      found.set(fate.rental.id, {
        urn,
        ownership: keptAs === "entry" || isOverdue(fate.rental) ? "lost" : "being created",
      });
    // With no proof, only a rental that is too young to have been recorded gets the benefit of the doubt.
    const young =
      fate.outcome === "in doubt" ? fate.doubt.candidates.filter((rental) => !isOverdue(rental)) : [];
    for (const { id } of young) if (!found.has(id)) found.set(id, { urn, ownership: "being created" });
  }
  return found;
}
