import type { Rental } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { type Result, unlessFailed } from "../../base/errors";
import { includesId } from "../../base/ids";
import { hasEnded } from "../rental/status";

/** A `sick` worker is connected and isn't healthy, and a `degraded` one lacks a model. */
export type Condition =
  "serving" | "booting" | "loading" | "offline" | "sick" | "degraded" | "ended" | "unknown";

/**
 * The one definition of "serves": the rental runs, and its worker is connected, is healthy and lists its models.
 * With no worker, as for a key that can't read workers, it goes by the rental alone.
 */
export function conditionOf(rental: Rental, worker: Worker | undefined): Condition {
  if (hasEnded(rental)) return "ended";
  if (rental.status !== "running") return rental.status === "provisioning" ? "booting" : "unknown";
  // The list of workers is fresher than the list of rentals.
  const isConnected = worker?.status ? worker.status !== "offline" : rental.connected;
  if (!isConnected) return isConnected === false ? "offline" : "unknown";
  if (worker && !isHealthy(worker)) return "sick";
  if (rental.modelDownload) return "loading";
  return missingModels(worker, rental.models ?? []).length > 0 ? "degraded" : "serving";
}

export const isHealthy = ({ status }: Worker): boolean => !status || status === "healthy";

/** Whether Pendra shows that a GPU doesn't serve, as against not showing that it does. */
export const isDown = (condition: Condition = "serving"): boolean =>
  !["serving", "unknown"].includes(condition);

export const modelsOf = (worker: Worker | undefined): string[] | undefined =>
  worker?.models?.map(({ id }) => id ?? "");

/** A worker that lists as many models under other names only spells them differently. */
export function missingModels(worker: Worker | undefined, models: string[]): string[] {
  const served = modelsOf(worker) ?? models;
  return served.length < models.length ? models.filter((model) => !includesId(served, model)) : [];
}

export function workerIn(workers: Result<Worker[]>, { workerId }: Rental): Worker | undefined {
  return unlessFailed(workers)?.find((worker) => worker.workerId === workerId);
}

/** What Pendra shows of some GPUs, by id. Any other counts as serving. */
export type Conditions = Map<string, Condition>;
