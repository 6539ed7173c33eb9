import type { Rental } from "../api/schemas/compute";
import type { Reporter } from "../base/reporter";
import { kindOf } from "../component/names";
import type { Connection } from "../core/connection";
import { isStopped } from "../core/rental/status";
import { type Doubt, lookForOrder, traceOrder } from "../core/renting/tracing";
import type { Deployment, Update } from "../engine/deployment";
import { decideStop } from "../rules/stop";
import { claimOf } from "../state/claims";
import {
  knownFrom,
  ourPendingCreates,
  type PendingOrder,
  pendingOrders,
  rentalEntries,
} from "../state/entries";

/** What to do about one pending create, with no program to take its rental back. */
export type RecoveryStep = { urn: string } & (
  | { action: "stop"; rental: Rental }
  /** A spent one may name a rental that runs outside the state, which is reported and left alone. */
  | { action: "clear"; why: "nothing lost" | "spent"; rental?: Rental }
  /** With no doubt given, the pending create has no claim, so nothing can be proved. */
  | { action: "leave"; doubt?: Doubt }
);

/**
 * One step for each of our pending creates, in the state's order. No update may be running.
 * `heldElsewhere` has the ids of rentals that other stacks are known to hold.
 */
export function planRecovery(
  connection: Connection,
  deployment: Deployment,
  history: Update[],
  report: Reporter,
  heldElsewhere: ReadonlySet<string> = new Set(),
): Promise<RecoveryStep[]> {
  const orders = pendingOrders(deployment, history, connection.clock.now());
  const known = knownFrom(rentalEntries(deployment));

  const stepFor = async ({ urn, isSpent, ...order }: PendingOrder): Promise<RecoveryStep> => {
    const finding = await (isSpent
      ? lookForOrder(connection, order, known)
      : traceOrder(connection, order, known, { report }));
    if (finding.outcome === "in doubt" && !isSpent) return { urn, action: "leave", doubt: finding };
    if (finding.outcome !== "found" || isStopped(finding.rental))
      return { urn, action: "clear", why: isSpent ? "spent" : "nothing lost" };

    const { rental } = finding;
    const { action } = decideStop({
      occasion: "lost",
      carriesClaim: true,
      claimIsSpent: isSpent,
      engineIsAlive: true,
      otherHolder: known.holds(rental.id) || heldElsewhere.has(rental.id) ? "staying" : undefined,
    });
    return action === "stop"
      ? { urn, action, rental }
      : { urn, action: "clear", why: "spent", ...(action === "keep" && { rental }) };
  };

  return Promise.all(
    ourPendingCreates(deployment).map(async ({ urn, type, inputs }): Promise<RecoveryStep> => {
      if (kindOf(type) === "wait") return { urn, action: "clear", why: "nothing lost" };
      const order = orders.find(({ claim }) => claim === claimOf(inputs)?.id);
      return order ? stepFor(order) : { urn, action: "leave" };
    }),
  );
}
