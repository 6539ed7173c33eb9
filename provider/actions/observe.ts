import * as endpoints from "../api/endpoints";
import { hasStatus } from "../api/errors";
import { LOG_PAGE_SIZE, logSince } from "../api/paging";
import type { Rental } from "../api/schemas/compute";
import type { InflightRequest, UsageLog } from "../api/schemas/usage";
import type { Worker } from "../api/schemas/workers";
import { abortable } from "../base/async";
import { backoffMs, HOUR, SECOND } from "../base/clock";
import { orThrow, PendraError, unlessFailed } from "../base/errors";
import { sameId } from "../base/ids";
import type { Connection } from "../core/connection";
import { hasEnded, isStopped } from "../core/rental/status";
import { type Condition, conditionOf, type Conditions, workerIn } from "../core/serving/condition";
import { assessHealth } from "../core/serving/health";
import type { Expiry } from "../core/terms";
import type { Sighting } from "../rules/drift";
import type { RentalEntry } from "../state/entries";
import type { Inputs } from "../state/inputs";
import { checkExpiry } from "./expiry";

const FRESH_FOR_MS = SECOND / 10;
const FEWEST_ROUNDS = 5;

/** A GPU to look at. One that is `trustedInList` isn't asked for by id, even where no worker confirms a list that may lag. */
export interface LookTarget {
  id: string;
  trustedInList?: boolean;
}

/**
 * The GPUs that don't serve at this moment, by id. Each round looks at all of them together, so that no answer is
 * old by the time of the last. One that falters, or can't be read, gets a minute to come right.
 */
export async function findNotServing(
  connection: Connection,
  targets: LookTarget[],
  signal?: AbortSignal,
): Promise<Conditions> {
  const { settings, clock } = connection;
  // Pendra's minute, which the simulator shortens.
  const giveUpAt = clock.now() + settings.rentIntervalMs;
  for (let rounds = 1; ; rounds++) {
    const failing = [...(await look(connection, targets))].filter(([, condition]) => condition !== "serving");
    const isFinal = failing.length === 0 || failing.some(([, condition]) => condition === "ended");
    if (isFinal || (rounds >= FEWEST_ROUNDS && clock.now() >= giveUpAt)) return new Map(failing);
    await abortable(clock.sleep(backoffMs(clock, rounds)), signal);
  }
}

/** One look. It takes two requests, and one more for each GPU that the two lists don't show as serving. */
export async function look(connection: Connection, targets: LookTarget[]): Promise<Conditions> {
  if (targets.length === 0) return new Map();
  const [rentals, workers] = await Promise.all([
    connection.rentals.read(FRESH_FOR_MS),
    connection.workers.read(FRESH_FOR_MS),
  ]);
  const listedById = new Map(unlessFailed(rentals)?.map((rental) => [rental.id, rental]));

  const conditionOfOne = async ({ id, trustedInList }: LookTarget): Promise<Condition> => {
    const row = listedById.get(id);
    const worker = row && workerIn(workers, row);
    if (row && isStopped(row)) return "ended";
    if (isHidingWorkers(workers) || hasStatus(rentals, 429)) return "unknown";
    if (row && (worker || trustedInList) && conditionOf(row, worker) === "serving") return "serving";
    const rental = await connection.share(endpoints.rental(id)).read(FRESH_FOR_MS);
    return rental instanceof PendraError ? "unknown" : conditionOf(rental, workerIn(workers, rental));
  };
  return new Map(await Promise.all(targets.map(async (gpu) => [gpu.id, await conditionOfOne(gpu)] as const)));
}

/** A failed read may hide a sick worker. A key that may not read workers has only the rental to go by. */
export function isHidingWorkers(workers: Worker[] | PendraError): boolean {
  return workers instanceof PendraError && !hasStatus(workers, 403, 404);
}

/** Whether a model has had a request in the last hour, as far as the key can see. */
export async function isInUse(connection: Connection, model: string): Promise<boolean> {
  const asksForIt = (request: UsageLog | InflightRequest): boolean => sameId(request.model, model);
  if (orThrow(await connection.inflight.read()).some(asksForIt)) return true;
  // The log is the whole organisation's, and a preview shouldn't read all of a busy one's hour.
  for await (const rows of logSince(connection, connection.serverNow() - HOUR, 5 * LOG_PAGE_SIZE))
    if (rows.some(asksForIt)) return true;
  return false;
}

/** What `driftOf` needs to know of a rental. Its entry in the state is read only where that makes a difference. */
export async function sight(
  connection: Connection,
  gpu: Expiry & Pick<Inputs, "whenStopped"> & { id: string },
  rental: Rental | undefined,
  readEntry: () => Promise<RentalEntry | undefined>,
): Promise<Sighting> {
  const { id } = gpu;
  if (!rental) return { id };
  const entry =
    gpu.expireWhenIdle || (hasEnded(rental) && gpu.whenStopped === "keep") ? await readEntry() : undefined;
  const [health, expiry] = await Promise.all([
    assessHealth(connection, rental),
    checkExpiry(connection, rental, gpu, entry),
  ]);
  return { id, rental, health, expiry, failedItsWait: entry?.hasWait === false };
}
