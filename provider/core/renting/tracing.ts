import type { Identity } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/async";
import { MINUTE, parseTime, SECOND } from "../../base/clock";
import { optional, PendraError, unlessFailed } from "../../base/errors";
import { includesId, sameId, sameIds } from "../../base/ids";
import type { Caller } from "../../base/reporter";
import { listed } from "../../base/text";
import type { Connection } from "../connection";
import { hasEnded } from "../rental/status";
import { workerNameOf } from "../serving/health";
import type { Terms } from "../terms";

// Pendra's API has no idempotency key, and a rental doesn't say who ordered it. Its worker does carry the name
// that was ordered, so each order's name ends in a dash and a random claim, which proves later whose rental it is.

/** The claim at the end of a worker's name, if it has one. */
export function claimIn(workerName: string | null | undefined): string | undefined {
  return /-([\da-f]{8})$/.exec(workerName?.trim().toLowerCase() ?? "")?.[1];
}

/** An order that may have rented a GPU whose id we never recorded. A term that is left out matches any rental. */
export interface UnansweredOrder extends Partial<Pick<Terms, "gpuModelId" | "tierId" | "models">> {
  claim: string;
  /** Who sent it. */
  seenBy?: Identity;
  /** The rentals that are known to be of the sender's organisation. Left out, all that the stack holds are. */
  sameOrganisation?: string[];
  /** The POST was sent between these two times by Pendra's clock, if at all. A killed run doesn't give the second. */
  earliest: number;
  latest?: number;
  /** A time on this machine's clock by which it had been sent. */
  sentBy: number;
}

/** What the stack knows of other rentals, so that they aren't taken for candidates. */
export interface KnownRentals {
  holds(id: string): boolean;
  adopts(id: string): boolean;
}

export interface Doubt {
  outcome: "in doubt";
  /** Live rentals that match the order, and whose workers have no name that we can read. */
  candidates: Rental[];
  error?: PendraError;
  /** The key can't read workers, so it will never have proof. */
  lacksPermission?: boolean;
}

/** A rental that was found carries the claim. It may have ended, or be in the state already. */
export type Finding = { outcome: "found"; rental: Rental } | { outcome: "nothing rented" } | Doubt;

/** A POST can take effect after it has timed out. */
const TIME_SLACK_MS = MINUTE;
const WAIT_FOR_PROOF_MS = 10 * MINUTE;

/** Finds out what an order rented. A rental has no name until its worker connects, so this may take a boot. */
export async function traceOrder(
  connection: Connection,
  order: UnansweredOrder,
  known: () => KnownRentals,
  { report, signal }: Caller,
): Promise<Finding> {
  const { clock, settings } = connection;
  const pollMs = Math.max(settings.rentIntervalMs / 12, 100);
  const giveUpAt = clock.now() + settings.rentIntervalMs + WAIT_FOR_PROOF_MS;
  for (;;) {
    const finding = await lookForOrder(connection, order, known(), pollMs / 2);
    if (finding.outcome !== "in doubt" || isFinal(finding) || clock.now() >= giveUpAt) return finding;
    report.progress(
      finding.candidates.length > 0
        ? `waiting for ${idsOf(finding.candidates)} to connect, to see whose it is`
        : "looking for a rental that an unanswered request may have made",
    );
    await abortable(clock.sleep(pollMs), signal).catch(() => undefined);
    if (signal?.aborted) return finding;
  }
}

function isFinal({ candidates, error, lacksPermission }: Doubt): boolean {
  return lacksPermission ? candidates.length > 0 : error !== undefined && !isTransient(error);
}

/** One look, with no waiting. */
export async function lookForOrder(
  connection: Connection,
  order: UnansweredOrder,
  known: KnownRentals,
  maxAgeMs: number = SECOND,
): Promise<Finding> {
  const readAt = connection.clock.now() - maxAgeMs;
  const [rentals, workerList] = await Promise.all([
    connection.rentals.read(maxAgeMs),
    connection.workers.read(maxAgeMs),
  ]);
  if (rentals instanceof PendraError) return { outcome: "in doubt", candidates: [], error: rentals };

  const workers = unlessFailed(workerList);
  const ours = workers?.find(({ workerName }) => claimIn(workerName) === order.claim);
  const rental = ours && rentals.find(({ workerId }) => workerId === ours.workerId);
  if (rental) return { outcome: "found", rental };

  const lookalikes = rentals.filter((rental) => !hasEnded(rental) && matches(connection, order, rental));
  const candidates: Rental[] = [];
  for (const rental of lookalikes.filter(({ id }) => !known.holds(id) && !known.adopts(id))) {
    const name = workers && (await workerNameOf(connection, rental, workers));
    if (claimIn(name) === order.claim) return { outcome: "found", rental };
    // With no workers to go by, a candidate fails the run at once, and the list may lag behind its stop.
    const now = workers ? undefined : await optional(connection.callOnce(endpoints.rental(rental.id)));
    if (!name && !hasEnded(now ?? rental)) candidates.push(rental);
  }

  const lacksPermission = hasStatus(workerList, 403);
  // Where there can be no proof, the user settles it by adopting one of the candidates.
  if (lacksPermission && lookalikes.some(({ id }) => known.adopts(id))) return { outcome: "nothing rented" };
  // We assume that a new rental is listed within one rent interval.
  const pendraTime = connection.serverClock.earliest(readAt);
  const sinceSentMs = Math.max(readAt - order.sentBy, pendraTime - (order.latest ?? Infinity));
  const isUnlisted = ours !== undefined && ours.status !== "offline";
  if (candidates.length > 0 || sinceSentMs < connection.settings.rentIntervalMs || isUnlisted) {
    const error = workerList instanceof PendraError && !lacksPermission ? workerList : undefined;
    return { outcome: "in doubt", candidates, error, lacksPermission };
  }
  const isSenders = ({ id }: Rental): boolean => order.sameOrganisation?.includes(id) ?? known.holds(id);
  return !order.seenBy || connection.hasIdentity(order.seenBy) || rentals.some(isSenders)
    ? { outcome: "nothing rented" }
    : { outcome: "in doubt", candidates, error: new PendraError(OTHER_ORGANISATION) };
}

const OTHER_ORGANISATION =
  "The request was sent with another key or base URL, which may be another organisation's. Run " +
  "`npx pulumi-pendra recover` with those, or if Pendra's console shows no such rental, make the stack forget the request (see docs/recovery.md).";

/** A field that Pendra leaves out rules nothing out. */
function matches({ serverClock }: Connection, order: UnansweredOrder, rental: Rental): boolean {
  const created = parseTime(rental.createdAt);
  return !(
    (order.gpuModelId && rental.gpuModelId && !includesId(order.gpuModelId, rental.gpuModelId)) ||
    (order.tierId && rental.requestedTierId && !sameId(order.tierId, rental.requestedTierId)) ||
    (order.models && rental.models && !sameIds(order.models, rental.models)) ||
    created < order.earliest - TIME_SLACK_MS ||
    created > (order.latest ?? serverClock.latest(order.sentBy)) + TIME_SLACK_MS
  );
}

const idsOf = (rentals: Rental[]): string => listed(rentals.map(({ id }) => id));

/** Why an order couldn't be traced, and the way out. */
export function describeDoubt({ candidates, error, lacksPermission }: Doubt): string {
  if (candidates.length === 0)
    return `${error?.message ?? "Pendra's list of rentals doesn't show the answer yet."} Run the command again to look once more.`;
  const retry = lacksPermission
    ? "This key can't read workers, whose names would show whose they are. " +
      'Run the command again with a key that also has the "Usage & workers" permission.'
    : `${error?.message ?? "They have no worker yet, whose name would show whose they are."} Run the command again once they have connected.`;
  return (
    `These rentals match the request: ${idsOf(candidates)}. ${retry} Or, if Pendra's console shows that one is yours, ` +
    "take it over with adoptId, or stop it with `npx pulumi-pendra stop <id>`."
  );
}
