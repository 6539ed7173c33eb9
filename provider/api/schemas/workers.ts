import { z } from "zod";
import { decimal, flag, id, list, object, optional, rows, text, word } from "./lenient";

const workerModel = z.preprocess(
  (sent) => (typeof sent === "string" ? { id: sent } : sent),
  object({ id: text }).catch({}),
);

export const worker = object({
  workerId: id,
  workerName: text,
  /** `healthy`, `stale`, `unhealthy` or `offline`. */
  status: optional(word),
  version: text,
  /** The models that the worker serves. */
  models: optional(z.array(workerModel)),
  activeTasks: decimal,
  queueDepth: decimal,
  maxConcurrent: decimal,
  lastSeenSecondsAgo: decimal,
  offlineSince: text,
  /** The live power reading, or null. */
  power: z.unknown().optional(),
});

export const workers = list(worker);

export const workerEvent = object({
  /** Empty if Pendra sent none that can be read. */
  id: id.catch(""),
  workerId: text,
  workerName: text,
  eventType: text,
  detail: z.unknown().optional(),
  /** Under Pendra's own keys. */
  metadata: optional(z.record(z.string(), z.unknown())),
  createdAt: text,
  /** True for a brief disconnect from which the worker recovered by itself. */
  transient: flag,
  actor: z.unknown().optional(),
});

const powerChannel = object({
  /** The channel's key in each point's `values`. */
  key: text,
  scope: text,
  index: decimal,
  name: text,
  source: text,
  /** `measured` or `estimated`. */
  method: text,
  powerLimitW: decimal,
});

const watts = decimal.transform((value) => value ?? null);

const powerPoint = object({
  t: text,
  /** Average watts by channel key. A missing channel is a gap, not zero. */
  values: optional(z.record(z.string(), watts)),
});

export const workerPower = object({
  workerId: text,
  range: text,
  /** How long each point averages over. */
  resolutionSeconds: decimal,
  /** Whether the whole-machine figure is `measured` or `estimated`. */
  machine: text,
  channels: optional(rows(powerChannel)),
  points: optional(rows(powerPoint)),
  totals: optional(
    object({
      energyKwh: decimal,
      avgW: decimal,
      peakW: decimal,
      /** The share of the range that has readings, from 0 to 1. */
      coverage: decimal,
    }),
  ),
});

export const version = object({ version: text });

/** A worker that is connected, or was lately. */
export type Worker = z.infer<typeof worker>;
/** An entry in a worker's activity history. */
export type WorkerEvent = z.infer<typeof workerEvent>;
/** The power that a worker's machine drew over a period. */
export type WorkerPower = z.infer<typeof workerPower>;
/** The newest release of Pendra's worker. */
export type WorkerVersion = z.infer<typeof version>;
