import type { Rental } from "../api/schemas/compute";
import type { Caller } from "../base/reporter";
import type { Connection } from "../core/connection";
import { findMismatch } from "../core/renting/adoption";
import { type Finding, type KnownRentals, lookForOrder, traceOrder } from "../core/renting/tracing";
import { type Fate, fateOf } from "../rules/orders";
import type { Inputs } from "../state/inputs";
import type { OpenOrder } from "../state/snapshot";

/** Finds out what became of orders. Given a `waiter`, it waits out a doubt for as long as a boot, and otherwise looks once. */
export function traceOrders(
  connection: Connection,
  orders: OpenOrder[],
  known: () => KnownRentals,
  waiter?: Caller,
): Promise<Fate[]> {
  const trace = (order: OpenOrder): Promise<Finding> =>
    waiter && !order.isSpent
      ? traceOrder(connection, order, known, waiter)
      : lookForOrder(connection, order, known());
  return Promise.all(orders.map(async (order) => fateOf(order, await trace(order), known())));
}

/** Whether a create on these terms takes a lost rental back. One that it doesn't is stopped. */
export async function isWanted(connection: Connection, rental: Rental, inputs: Inputs): Promise<boolean> {
  return !inputs.adoptId && !(await findMismatch(connection, rental, inputs));
}
