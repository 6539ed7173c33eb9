import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { abortable } from "../../base/abort";
import { backoffMs, MINUTE, parseTime, SECOND } from "../../base/clock";
import { attempt, optional, PendraError } from "../../base/errors";
import { includesId } from "../../base/ids";
import { listed } from "../../base/text";
import type { Connection } from "../connection";
import { hasEnded, isUp } from "../rental/status";

const FEWEST_ATTEMPTS = 5;

/** Whether a GPU serves at this moment. One that falters, or can't be read, gets a minute to come right. */
export async function servesNow(connection: Connection, id: string, signal?: AbortSignal): Promise<boolean> {
  const { client, clock } = connection;
  // Pendra's minute, which the simulator shortens.
  const giveUpAt = clock.now() + client.settings.rentIntervalMs;
  for (let attempts = 1; ; attempts++) {
    // Side by side and with no retries, so that neither answer is old by the time that the other comes.
    const [rental, workers] = await Promise.all([
      attempt(client.callOnce(endpoints.rental(id))),
      connection.workers.read(SECOND / 10),
    ]);
    if (!(rental instanceof PendraError)) {
      if (hasEnded(rental)) return false;
      if (isUp(rental) && isHealthy(rental, workers)) return true;
    }
    if (attempts >= FEWEST_ATTEMPTS && clock.now() >= giveUpAt) return false;
    await abortable(clock.sleep(backoffMs(clock, attempts)), signal);
  }
}

/** A key that can't read workers, or a list that leaves this one out, has only the rental to go by. */
function isHealthy({ workerId }: Rental, workers: Worker[] | PendraError): boolean {
  if (workers instanceof PendraError) return hasStatus(workers, 403, 404);
  return (workers.find((worker) => worker.workerId === workerId)?.status ?? "healthy") === "healthy";
}

/** A rental's worker, if the key can read it and it is listed. */
export async function workerOf({ workers }: Connection, { workerId }: Rental): Promise<Worker | undefined> {
  const list = await workers.read(MINUTE);
  return list instanceof PendraError ? undefined : list.find((worker) => worker.workerId === workerId);
}

/** How a rental that has started is doing. */
export interface Health {
  isOffline: boolean;
  /** Its worker is known to have been offline for too long to hope for. */
  isDead: boolean;
  /** What is wrong, to finish the sentence "Its worker …". */
  problem?: string;
}

export const DEAD_AFTER_MS = 15 * MINUTE;

/** Goes by the worker list that the whole stack shares. What can't be seen never makes a GPU dead. */
export async function assessHealth(
  connection: Connection,
  rental: Rental,
  models: string[],
): Promise<Health> {
  const worker = await workerOf(connection, rental);
  if (worker?.status ? worker.status === "offline" : rental.connected === false) {
    const { client, workers } = connection;
    const canSee = !((await workers.read(MINUTE)) instanceof PendraError);
    const since = worker?.offlineSince ?? (canSee ? await disconnectedAt(connection, rental) : undefined);
    const forMs = client.serverNow() - parseTime(since);
    const problem = Number.isNaN(forMs)
      ? "is offline, and for how long can't be seen"
      : `has been offline since ${since}`;
    return { isOffline: true, isDead: forMs >= DEAD_AFTER_MS, problem };
  }

  const served = worker?.models?.map(({ id }) => id ?? "");
  // A worker that lists as many models under other names only spells them differently.
  const lacksModel = served && served.length < models.length && !rental.modelDownload;
  const problem =
    worker?.status && worker.status !== "healthy"
      ? `is ${worker.status}`
      : lacksModel
        ? `doesn't list ${listed(models.filter((model) => !includesId(served, model)))}`
        : undefined;
  return { isOffline: false, isDead: false, problem };
}

/** The worker list drops a worker that has been gone for long, and its events don't. */
async function disconnectedAt({ client }: Connection, { workerId }: Rental): Promise<string | undefined> {
  if (!workerId) return undefined;
  const events = await optional(client.callOnce(endpoints.workerEvents({ limit: 50, offset: 0 }, workerId)));
  const last = events?.find(
    (event) => event.workerId === workerId && /connected$/.test(event.eventType ?? ""),
  );
  return last?.eventType === "disconnected" && !last.transient ? (last.createdAt ?? undefined) : undefined;
}
