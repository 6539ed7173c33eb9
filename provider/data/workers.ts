import type { Worker, WorkerEvent, WorkerPower, WorkerVersion } from "../api/schemas/workers";
import { dataSource, type NoArgs, outputForm } from "./source";

/** Your organisation's workers, rented or not, connected or lately so. Needs `workers:read`. */
export const getWorkers = dataSource<NoArgs, Worker[]>("getWorkers", (api) =>
  api.call(api.endpoints.workerList),
);
/** Your organisation's workers, as an Output. */
export const getWorkersOutput = outputForm(getWorkers);

/** The arguments of `getWorkerEvents`. */
export interface GetWorkerEventsArgs {
  /** Only this worker's events. */
  workerId?: string;
  /** Only events of this type, such as `"disconnected"`. */
  eventType?: string;
  /** How many events at most: any whole number, or `Infinity`. The default is 50. */
  limit?: number;
}

/** Workers' activity, newest first. It pages by itself, and no event comes twice. Needs `workers:read`. */
export const getWorkerEvents = dataSource<GetWorkerEventsArgs, WorkerEvent[]>("getWorkerEvents", (api) => {
  const { workerId, eventType, limit } = api.args({ optional: ["workerId", "eventType", "limit"] });
  return api.page("events", (page) => api.endpoints.workerEvents(page, workerId, eventType), limit);
});
/** Workers' activity, newest first, as an Output. It takes Inputs. */
export const getWorkerEventsOutput = outputForm(getWorkerEvents);

/** The arguments of `getWorkerPower`. */
export interface GetWorkerPowerArgs {
  /** The worker, such as a `RentedGpu`'s `workerId`. */
  workerId: string;
  /** How far back to look. The default is `"24h"`. */
  range?: "1h" | "24h" | "7d" | "30d";
}

/** The power that a worker's machine drew. Needs `workers:read`, and Pendra's Pro or Enterprise plan. */
export const getWorkerPower = dataSource<GetWorkerPowerArgs, WorkerPower>("getWorkerPower", (api) => {
  const { workerId, range = "24h" } = api.args({ required: ["workerId"], optional: ["range"] });
  return api.call(api.endpoints.workerPower(workerId, range));
});
/** The power that a worker's machine drew, as an Output. It takes Inputs. */
export const getWorkerPowerOutput = outputForm(getWorkerPower);

/** The newest release of Pendra's worker, to hold against each worker's `version`. Needs `workers:read`. */
export const getLatestWorkerVersion = dataSource<NoArgs, WorkerVersion>("getLatestWorkerVersion", (api) =>
  api.call(api.endpoints.workerVersion),
);
/** The newest release of Pendra's worker, as an Output. */
export const getLatestWorkerVersionOutput = outputForm(getLatestWorkerVersion);
