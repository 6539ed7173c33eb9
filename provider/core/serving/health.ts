import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import type { Worker, WorkerEvent } from "../../api/schemas/workers";
import { MINUTE, parseTime } from "../../base/clock";
import { optional, unlessFailed } from "../../base/errors";
import { listed } from "../../base/text";
import type { Connection } from "../connection";
import { hasStarted } from "../rental/status";
import { type Condition, conditionOf, missingModels, workerIn } from "./condition";

/** The name of a rental's worker, if the key can read it and it is listed. */
export async function listedNameOf({ workers }: Connection, rental: Rental): Promise<string | undefined> {
  return workerIn(await workers.read(MINUTE), rental)?.workerName ?? undefined;
}

/** A worker's latest events, newest first. They outlast its row in the list of workers. */
export async function eventsOf(client: Client, { workerId }: Rental, limit = 50): Promise<WorkerEvent[]> {
  if (!workerId) return [];
  const events = await optional(client.callOnce(endpoints.workerEvents({ limit, offset: 0 }, workerId)));
  return events?.filter((event) => event.workerId === workerId) ?? [];
}

export async function workerNameOf(
  client: Client,
  rental: Rental,
  workers: Worker[],
): Promise<string | undefined> {
  const listedName = workerIn(workers, rental)?.workerName;
  if (listedName || !hasStarted(rental)) return listedName ?? undefined;
  return (await eventsOf(client, rental, 1))[0]?.workerName ?? undefined;
}

export interface Health {
  condition: Condition;
  /** Its worker is known to have been offline for too long to hope for. */
  isDead: boolean;
  /** What is wrong, to finish the sentence "Its worker …". */
  problem?: string;
}

export const DEAD_AFTER_MS = 15 * MINUTE;

/** Goes by the worker list that the whole stack shares. What can't be seen never makes a GPU dead. */
export async function assessHealth(connection: Connection, rental: Rental): Promise<Health> {
  const workers = await connection.workers.read(MINUTE);
  const worker = workerIn(workers, rental);
  const condition = conditionOf(rental, worker);
  const alive = (problem?: string): Health => ({ condition, isDead: false, problem });
  if (condition === "sick") return alive(`is ${worker?.status}`);
  if (condition === "degraded")
    return alive(`doesn't list ${listed(missingModels(worker, rental.models ?? []))}`);
  if (condition !== "offline") return alive();

  const since = unlessFailed(workers) && (worker?.offlineSince ?? (await disconnectedAt(connection, rental)));
  const forMs = connection.serverNow() - parseTime(since);
  if (Number.isNaN(forMs)) return alive("is offline, and for how long can't be seen");
  return { condition, isDead: forMs >= DEAD_AFTER_MS, problem: `has been offline since ${since}` };
}

async function disconnectedAt(connection: Connection, rental: Rental): Promise<string | null | undefined> {
  const last = (await eventsOf(connection, rental)).find(({ eventType }) => eventType?.endsWith("connected"));
  return last?.eventType === "disconnected" && !last.transient ? last.createdAt : undefined;
}
