import { z } from "zod";

export const worker = z.looseObject({
  workerId: z.string(),
  workerName: z.string().nullish(),
  /** `healthy`, `stale`, `unhealthy` or `offline`. */
  status: z.string().nullish(),
  version: z.string().nullish(),
  /** The models that the worker serves. */
  models: z.array(z.looseObject({ id: z.string().nullish() })).nullish(),
  activeTasks: z.number().nullish(),
  queueDepth: z.number().nullish(),
  maxConcurrent: z.number().nullish(),
  lastSeenSecondsAgo: z.number().nullish(),
  offlineSince: z.string().nullish(),
  /** The live power reading, or null. */
  power: z.unknown().optional(),
});

export const workers = z.object({ workers: z.array(worker) }).transform((body) => body.workers);

export const workerEvent = z.looseObject({
  id: z.string(),
  workerId: z.string().nullish(),
  workerName: z.string().nullish(),
  eventType: z.string().nullish(),
  detail: z.unknown().optional(),
  /** Under Pendra's own keys. */
  metadata: z.record(z.string(), z.unknown()).nullish(),
  createdAt: z.string().nullish(),
  /** True for a brief disconnect from which the worker recovered by itself. */
  transient: z.boolean().nullish(),
  actor: z.unknown().optional(),
});

const powerChannel = z.looseObject({
  /** The channel's key in each point's `values`. */
  key: z.string().nullish(),
  scope: z.string().nullish(),
  index: z.number().nullish(),
  name: z.string().nullish(),
  source: z.string().nullish(),
  /** `measured` or `estimated`. */
  method: z.string().nullish(),
  powerLimitW: z.number().nullish(),
});

const powerPoint = z.looseObject({
  t: z.string().nullish(),
  /** Average watts by channel key. A missing channel is a gap, not zero. */
  values: z.record(z.string(), z.number().nullable()).nullish(),
});

export const workerPower = z.looseObject({
  workerId: z.string().nullish(),
  range: z.string().nullish(),
  /** How long each point averages over. */
  resolutionSeconds: z.number().nullish(),
  /** Whether the whole-machine figure is `measured` or `estimated`. */
  machine: z.string().nullish(),
  channels: z.array(powerChannel).nullish(),
  points: z.array(powerPoint).nullish(),
  totals: z
    .looseObject({
      energyKwh: z.number().nullish(),
      avgW: z.number().nullish(),
      peakW: z.number().nullish(),
      /** The share of the range that has readings, from 0 to 1. */
      coverage: z.number().nullish(),
    })
    .nullish(),
});

export const workerVersion = z.looseObject({ version: z.string().nullish() });

/** A worker that is connected, or was lately. */
export type Worker = z.infer<typeof worker>;
/** An entry in a worker's activity history. */
export type WorkerEvent = z.infer<typeof workerEvent>;
/** The power that a worker's machine drew over a period. */
export type WorkerPower = z.infer<typeof workerPower>;
/** The newest release of Pendra's worker. */
export type WorkerVersion = z.infer<typeof workerVersion>;
