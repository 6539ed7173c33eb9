import type { Rental } from "../../api/schemas/compute";
import { distinct } from "../../base/collections";
import type { Connection } from "../../core/connection";
import { needsStopping } from "../../core/rental/status";
import { isCurrent, type RentalEntry } from "../../state/entries";
import { mapConcurrently } from "../terminal/progress";
import { fleetUrnOf } from "./fleets";
import { type Inventory, readInventory, workerNames } from "./inventory";
import { type Owner, ownerOf, Owners } from "./owners";
import { holdersOf, type Stack, stackNameOf, whyUnreadable } from "./read";
import { findUnrecorded } from "./unrecorded";

/** A rental that bills or is about to, and whose it is. */
export interface LiveRental {
  rental: Rental;
  /** While some stack can't be read, what would be an orphan is `unknown`. */
  ownership: "held" | "shared" | "replaced" | "being created" | "lost" | "orphan" | "unknown";
  holders: RentalEntry[];
  /** Every kind but the last two has one. */
  owner?: Owner;
  workerName?: string;
  likelyOwner?: string;
}

export interface Survey extends Inventory {
  live: LiveRental[];
  stacks: Stack[];
}

/** Holds Pendra's live rentals against the stacks. */
export async function survey(connection: Connection, readStacks: () => Promise<Stack[]>): Promise<Survey> {
  // Pendra first, so that a rental which an `up` makes meanwhile is either unseen or already in its stack.
  const inventory = await readInventory(connection);
  const stacks = await readStacks();
  const held = holdersOf(stacks);
  const billing = [...inventory.rentals.values()].filter(needsStopping);
  const unrecorded = await findUnrecorded(connection, stacks);
  const nameOf = workerNames(connection);
  const owners = new Owners(stacks);
  const unheld = whyUnreadable(stacks).length > 0 ? "unknown" : "orphan";

  const live = await mapConcurrently(billing, async (rental): Promise<LiveRental> => {
    const holders = held.get(rental.id) ?? [];
    const workerName = holders[0]?.state.workerName ?? (await nameOf(rental));
    const known = { rental, holders, workerName };
    if (holders[0]) return { ...known, owner: ownerOf(holders[0].urn), ownership: ownershipOf(holders) };
    const order = unrecorded.get(rental.id);
    if (order) return { ...known, ...order };
    return { ...known, ownership: unheld, likelyOwner: owners.likely(workerName) };
  });
  return { ...inventory, live, stacks };
}

export const stacksHolding = (holders: RentalEntry[]): string[] =>
  distinct(holders.map(({ urn }) => stackNameOf(urn)));

function ownershipOf(holders: RentalEntry[]): LiveRental["ownership"] {
  // A run can fail between a member's taking a spare and the delete of the member that had it.
  const members = holders.filter((entry) => isCurrent(entry) && fleetUrnOf(entry.urn));
  if (stacksHolding(holders).length > 1 || members.length > 1) return "shared";
  return holders.some(isCurrent) ? "held" : "replaced";
}

export const LOST_ADVICE =
  "`pulumi up` takes it back if the program still has it, and `npx pulumi-pendra recover` stops it.";

/** An orphan is only a rental that these stacks don't hold, so stopping it is never the advice. */
export function orphanAdvice(readAll: boolean | undefined): string {
  const where = readAll
    ? "It may be a person's, or in another backend. adoptId takes over one of your own."
    : "It may be another team's or a person's. Add --all to read every stack of the backend.";
  return `Find out whose an orphan is before anyone stops it. ${where}`;
}
