import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { optional, PendraError } from "../../base/errors";
import type { Connection } from "../../core/connection";
import { hasStarted } from "../../core/rental/status";
import { mapConcurrently } from "../terminal/concurrently";
import { note } from "../terminal/output";

/** The listed workers by id, or undefined for a key that can't read them. */
export async function readWorkers({ workers }: Connection): Promise<Map<string, Worker> | undefined> {
  const list = await workers.readWithRetries(Infinity);
  if (hasStatus(list, 403)) return undefined;
  if (list instanceof PendraError) throw list;
  return new Map(list.map((worker) => [worker.workerId, worker]));
}

/**
 * The names of these rentals' workers, by rental id. The list drops a worker that has gone, and its events don't.
 * A name only adds to an answer, so one that can't be read is left out.
 */
export async function readWorkerNames(
  connection: Connection,
  rentals: Rental[],
): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  const started = rentals.filter(hasStarted);
  if (started.length === 0) return names;
  const workers = await readWorkers(connection).catch((error: unknown) => {
    if (!(error instanceof PendraError)) throw error;
    note(`Workers' names are left out. ${error.message}`);
  });
  if (!workers) return names;

  const fromEvents = async (workerId: string): Promise<string | null | undefined> => {
    const latest = endpoints.workerEvents({ limit: 1, offset: 0 }, workerId);
    const events = await optional(connection.client.callOnce(latest));
    return events?.find((event) => event.workerId === workerId)?.workerName;
  };
  await mapConcurrently(
    started,
    async ({ id, workerId }) => {
      const name = workerId && (workers.get(workerId)?.workerName ?? (await fromEvents(workerId)));
      if (name) names.set(id, name);
    },
    "Reading workers' names",
  );
  return names;
}
