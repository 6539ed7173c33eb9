import pLimit from "p-limit";
import { REQUESTS_AT_ONCE } from "../api/client";
import type { Rental } from "../api/schemas/compute";
import { attempt, PendraError } from "../base/errors";
import type { Reporter } from "../base/reporter";
import { containsSecret } from "../component/values";
import type { Connection } from "../core/connection";
import { locateInList } from "../core/rental/locate";
import { hasEnded } from "../core/rental/status";
import { DEFAULT_DRAIN_SECONDS } from "../core/stopping/drain";
import { hasExpiry } from "../core/terms";
import type { ExpiryCheck } from "../rules/expiry";
import { decideStop } from "../rules/stop";
import { byRental, type RentalEntry } from "../state/entries";
import { checkExpiry } from "./expiry";
import { drainAndStop } from "./stop";

// Pendra has no time limit for one rental, so something must come and stop a GPU that has expired.

export interface Reapable {
  id: string;
  urn: string;
  why: string;
}

export interface Expired extends Reapable {
  rental: Rental;
  /** Every entry that holds the rental. */
  holders: RentalEntry[];
}

/** Of these `expiryEntries`, the live GPUs that have expired, and those that asked to and can't be judged. */
export async function findExpired(
  connection: Connection,
  entries: RentalEntry[],
): Promise<{ expired: Expired[]; doubts: Reapable[] }> {
  const expired: Expired[] = [];
  const doubts: Reapable[] = [];
  const judge = async (holders: RentalEntry[]): Promise<void> => {
    const [first] = holders;
    if (!first || !holders.every((entry) => hasExpiry(entry.state) || hasSecretExpiry(entry))) return;
    const { id, urn, state } = first;
    const rental = await attempt(locateInList(connection, { ...state, id }));
    if (rental instanceof PendraError) return void doubts.push({ id, urn, why: rental.message });
    if (!rental || hasEnded(rental)) return;
    const check = await checkAll(connection, rental, holders);
    if (check.isExpired) expired.push({ id, urn, why: check.why, rental, holders });
    else if (check.doubt) doubts.push({ id, urn, why: check.doubt });
  };
  const limit = pLimit(REQUESTS_AT_ONCE);
  await Promise.all([...byRental(entries).values()].map((holders) => limit(judge, holders)));
  return { expired, doubts };
}

/** Drains and stops a GPU. False if by then it is in use, or `readEntries` shows that its expiry was lifted. */
export async function stopExpired(
  connection: Connection,
  { rental, holders }: Expired,
  readEntries: () => Promise<RentalEntry[]>,
  report: Reporter,
): Promise<boolean> {
  const drainSeconds = Math.max(...holders.map(({ state }) => state.drainSeconds ?? DEFAULT_DRAIN_SECONDS));
  const request = { ...rental, seenBy: connection.client.identity, drainSeconds, report };
  const { action } = await drainAndStop(connection, request, async () => {
    const holdersNow = byRental(await readEntries()).get(rental.id) ?? [];
    return decideStop({
      kind: "expiry",
      isExpired: (await checkAll(connection, rental, holdersNow)).isExpired,
    });
  });
  return action === "stop";
}

/** A rental that several entries hold has expired only when it has for each. */
async function checkAll(
  connection: Connection,
  rental: Rental,
  holders: RentalEntry[],
): Promise<ExpiryCheck> {
  let check: ExpiryCheck = { isExpired: false };
  for (const entry of holders) {
    check = await checkExpiry(connection, rental, entry.state, entry);
    if (check.isExpired) continue;
    const doubt = hasSecretExpiry(entry)
      ? "Its expiry is a secret, which only `pulumi up` can read."
      : check.doubt;
    return { isExpired: false, doubt };
  }
  return check;
}

function hasSecretExpiry({ resource: { outputs } }: RentalEntry): boolean {
  return containsSecret([outputs.expireAfter, outputs.expireWhenIdle]);
}
