import type { Rental } from "../api/schemas/compute";
import { describePrice } from "../base/money";
import { parseUrn } from "../component/names";
import { howToStop, isStopped } from "../core/rental/status";
import type { Doubt, Finding, KnownRentals } from "../core/renting/tracing";
import type { OpenOrder } from "../state/snapshot";

/** What became of an order that a run didn't record. */
export type Fate = { order: OpenOrder } &
  /** It rented nothing, or its rental has stopped or has an entry. */
  (
    | { outcome: "settled" }
    /** Its rental is live and is this stack's, to take back or to stop. */
    | { outcome: "lost"; rental: Rental }
    /** Its rental is live and its claim is spent. It may have left the state on purpose, so it is only named. */
    | { outcome: "left behind"; rental: Rental }
    | { outcome: "in doubt"; doubt: Doubt }
  );

export function fateOf(order: OpenOrder, finding: Finding, known: KnownRentals): Fate {
  const settled = { order, outcome: "settled" } as const;
  if (finding.outcome === "nothing rented") return settled;
  // A spent order is too old for its rental still to be on the way.
  if (finding.outcome === "in doubt")
    return order.isSpent && !finding.error ? settled : { order, outcome: "in doubt", doubt: finding };
  const { rental } = finding;
  if (isStopped(rental) || known.holds(rental.id) || known.adopts(rental.id)) return settled;
  return { order, outcome: order.isSpent ? "left behind" : "lost", rental };
}

export function describeLeftBehind({ urn }: OpenOrder, { id, pricePerHourGbp }: Rental): string {
  return (
    `Rental ${id}, which a killed run ordered for "${parseUrn(urn).name}", runs outside the state at ` +
    `${describePrice(pricePerHourGbp)}. It is left running, since it may have been removed on purpose. ` +
    `${howToStop(id)} To keep it and forget the order, run \`pulumi refresh --clear-pending-creates\`.`
  );
}
