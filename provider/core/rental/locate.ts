import type { Client, Identity } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import { mayBeLess, MINUTE, parseTime, SECOND } from "../../base/clock";
import { attempt, optional, PendraError, unlessFailed } from "../../base/errors";
import type { Connection } from "../connection";
import { RentalError } from "./failures";
import { isStopped, needsStopping } from "./status";

/** A rental that we know of from earlier. */
export interface RentalRef {
  id: string;
  /** Who last saw it. Left out for an id that a person typed, which may never have existed. */
  seenBy?: Identity;
  createdAt?: string | null;
}

/** A 404 that doesn't show the rental to be gone. */
export class UnexplainedAbsence extends RentalError {}

const NOT_FOUND_REPEATS = 4;
/** A new rental can be 404 for a while, and isn't on the bill until it connects. */
const NEW_FOR_MS = 30 * SECOND;
const LIST_FRESH_FOR_MS = MINUTE;

/** Like `locate`, from a list that the whole stack shares wherever that is good enough. */
export async function locateInList(connection: Connection, known: RentalRef): Promise<Rental | undefined> {
  const rental = unlessFailed(await connection.rentals.read(LIST_FRESH_FOR_MS))?.find(
    ({ id }) => id === known.id,
  );
  // The list may lag, which matters only to a rental that is on its way from one state to another.
  return rental && (rental.status === "running" || isStopped(rental)) ? rental : locate(connection, known);
}

/** The rental as it is now, or undefined if Pendra has certainly forgotten it. Any doubt is thrown. */
export async function locate(connection: Connection, known: RentalRef): Promise<Rental | undefined> {
  const { clock } = connection;
  const began = clock.now();
  for (let misses = 1; ; misses++) {
    const rental = await connection.callIfKnown(endpoints.rental(known.id));
    if (rental) return rental;

    const ageMs = connection.serverNow() - parseTime(known.createdAt);
    const isNew = mayBeLess(ageMs, NEW_FOR_MS) && clock.now() - began < NEW_FOR_MS;
    const stranger = identityMismatch(known, connection.identity);
    if (misses >= NOT_FOUND_REPEATS && (stranger || !isNew)) {
      const doubt = stranger ?? (await whyNotGone(connection, known.id));
      if (!doubt) return undefined;
      const problem = `Pendra doesn't know the rental (HTTP 404), which doesn't prove that it is gone: ${doubt}`;
      throw new UnexplainedAbsence({ problem, rentalId: known.id, billing: "unknown" });
    }
    await clock.sleep(Math.min(misses * 200, 2 * SECOND));
  }
}

const IF_SURE =
  "If Pendra's console shows it stopped, remove it with `pulumi state delete --target-dependents <rentalUrn>`.";

function identityMismatch({ seenBy }: RentalRef, identity: Identity): string | undefined {
  if (!seenBy) return "check the id, and that the key is of the organisation that rented it.";
  if (seenBy.baseUrl !== identity.baseUrl) {
    return `it was last seen at ${seenBy.baseUrl}, and this run uses ${identity.baseUrl}. Put PENDRA_BASE_URL back. ${IF_SURE}`;
  }
  if (seenBy.keyFingerprint === identity.keyFingerprint) return undefined;
  return `it was last seen with another key, and this key may be another organisation's. Use a key of the one that rented it. A provider resource gets a new key only from \`pulumi up\`. ${IF_SURE}`;
}

async function whyNotGone(client: Client, id: string): Promise<string | undefined> {
  const [spend, list] = await Promise.all([
    attempt(client.call(endpoints.spend)),
    optional(client.call(endpoints.rentals)),
  ]);
  if (spend instanceof PendraError) return `the bill, which would settle it, can't be read. ${spend.message}`;
  const onBill = spend.lines.some((line) => line.rentalId === id && needsStopping(line));
  const inList = list?.some((rental) => rental.id === id && needsStopping(rental));
  if (!onBill && !inList) return undefined;
  return `Pendra's ${onBill ? "bill" : "list"} shows it as live. Try again later. ${IF_SURE}`;
}
