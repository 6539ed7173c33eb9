import pLimit from "p-limit";
import { REQUESTS_AT_ONCE } from "../api/client";
import type { Rental } from "../api/schemas/compute";
import { attempt, PendraError } from "../base/errors";
import type { Reporter } from "../base/reporter";
import { containsSecret } from "../component/values";
import type { Connection } from "../core/connection";
import { locateInList } from "../core/rental/locate";
import { hasEnded } from "../core/rental/status";
import { DEFAULT_DRAIN_SECONDS } from "../core/rental/stop";
import { hasExpiry } from "../core/terms";
import type { ExpiryCheck } from "../rules/expiry";
import { decideStop } from "../rules/stop";
import { byRental, type RentalEntry } from "../state/entries";
import { checkExpiry } from "./expiry";
import { drainAndStop } from "./stop";

// Pendra has no time limit for one rental, so something must come and stop a GPU that has expired.

/** A live GPU that has expired, or that asked to and can't be judged. */
export interface Reapable {
  id: string;
  urn: string;
  isExpired: boolean;
  why: string;
  /** Every entry that holds the rental. */
  holders: RentalEntry[];
  rental?: Rental;
}

/** It takes `expiryEntries`. */
export async function findReapable(connection: Connection, entries: RentalEntry[]): Promise<Reapable[]> {
  const judge = async (holders: RentalEntry[]): Promise<Reapable[]> => {
    const [first] = holders;
    if (!first || !holders.every((entry) => hasExpiry(entry.state) || hasSecretExpiry(entry))) return [];
    const { id, urn, state } = first;
    const rental = await attempt(locateInList(connection, { ...state, id }));
    if (rental instanceof PendraError) return [{ id, urn, isExpired: false, why: rental.message, holders }];
    if (!rental || hasEnded(rental)) return [];
    const { isExpired, why } = await checkAll(connection, rental, holders);
    return why ? [{ id, urn, isExpired, why, holders, rental }] : [];
  };
  const limit = pLimit(REQUESTS_AT_ONCE);
  return (await Promise.all([...byRental(entries).values()].map((holders) => limit(judge, holders)))).flat();
}

/** Drains and stops a GPU. False if by then it is in use, or `readEntries` shows that its expiry was lifted. */
export async function stopExpired(
  connection: Connection,
  { rental, holders }: Reapable,
  readEntries: () => Promise<RentalEntry[]>,
  report: Reporter,
): Promise<boolean> {
  if (!rental) return false;
  const drainSeconds = Math.max(...holders.map(({ state }) => state.drainSeconds ?? DEFAULT_DRAIN_SECONDS));
  const request = { ...rental, seenBy: connection.identity, drainSeconds, report };
  const { action } = await drainAndStop(connection, request, async () => {
    const holdersNow = byRental(await readEntries()).get(rental.id) ?? [];
    return decideStop({ kind: "expiry", ...(await checkAll(connection, rental, holdersNow)) });
  });
  return action === "stop";
}

/** A rental that several entries hold has expired only when it has for each. */
async function checkAll(connection: Connection, rental: Rental, all: RentalEntry[]): Promise<ExpiryCheck> {
  let check: ExpiryCheck = { isExpired: false };
  for (const entry of all) {
    check = await checkExpiry(connection, rental, entry.state, entry);
    if (check.isExpired) continue;
    if (!hasSecretExpiry(entry)) return check;
    return { isExpired: false, why: "Its expiry is a secret, which only `pulumi up` can read." };
  }
  return check;
}

function hasSecretExpiry({ resource: { outputs } }: RentalEntry): boolean {
  return containsSecret([outputs.expireAfter, outputs.expireWhenIdle]);
}
