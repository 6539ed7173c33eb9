import { traceOrders } from "../../actions/orders";
import type { Rental } from "../../api/schemas/compute";
import { mayBeAtLeast, parseTime } from "../../base/clock";
import type { Connection } from "../../core/connection";
import { hasStarted } from "../../core/rental/status";
import { knownRentals } from "../../rules/holders";
import type { Fate } from "../../rules/orders";
import { NO_PROGRAM, type View } from "../../rules/view";
import { stackStateOf } from "../../state/snapshot";
import { type Owner, ownerOf } from "./owners";
import type { Stack } from "./read";

/** A live rental that no entry holds, but that an order in a stack's state made or may have made. */
export interface Unrecorded {
  owner: Owner;
  /** An update that is running records its rental within moments of the worker's connecting. */
  ownership: "being created" | "lost";
}

const RECORDED_WITHIN_INTERVALS = 2;

/** These stacks as the rules see them, with no program. */
export function viewOfStacks({ clock }: Connection, stacks: Stack[]): View {
  const states = stacks.map((stack) => stackStateOf(stack, stack.history ?? [], clock.now()));
  const [entries, orders] = [
    states.flatMap(({ entries }) => entries),
    states.flatMap(({ orders }) => orders),
  ];
  return { ...NO_PROGRAM, entries, orders };
}

/** What became of the orders that aren't spent, by one look. */
export function traceOpenOrders(connection: Connection, view: View): Promise<Fate[]> {
  const [open, known] = [view.orders.filter(({ isSpent }) => !isSpent), knownRentals(view)];
  return traceOrders(connection, open, () => known);
}

/** By rental id. */
export async function findUnrecorded(
  connection: Connection,
  stacks: Stack[],
): Promise<Map<string, Unrecorded>> {
  const patienceMs = RECORDED_WITHIN_INTERVALS * connection.settings.rentIntervalMs;
  const isOverdue = (rental: Rental): boolean =>
    hasStarted(rental) && mayBeAtLeast(connection.serverNow() - parseTime(rental.startedAt), patienceMs);

  const found = new Map<string, Unrecorded>();
  for (const fate of await traceOpenOrders(connection, viewOfStacks(connection, stacks))) {
    const owner = ownerOf(fate.order.urn);
    if (fate.outcome === "lost") {
      const isLost = fate.order.keptAs === "entry" || isOverdue(fate.rental);
      found.set(fate.rental.id, { owner, ownership: isLost ? "lost" : "being created" });
    }
    // With no proof, only a rental that is too young to have been recorded gets the benefit of the doubt.
    for (const rental of fate.outcome === "in doubt" ? fate.doubt.candidates : [])
      if (!isOverdue(rental) && !found.has(rental.id))
        found.set(rental.id, { owner, ownership: "being created" });
  }
  return found;
}
