import { z } from "zod";

export const inflightRequest = z.looseObject({
  taskId: z.string().nullish(),
  model: z.string().nullish(),
  workerId: z.string().nullish(),
  workerName: z.string().nullish(),
  requestType: z.string().nullish(),
  startedAt: z.string().nullish(),
  elapsedMs: z.number().nullish(),
  /** An estimate, for streamed chat only. */
  tokensGenerated: z.number().nullish(),
});

export const usageLog = z.looseObject({
  id: z.string(),
  createdAt: z.string().nullish(),
  model: z.string().nullish(),
  requestType: z.string().nullish(),
  /** 499 for a request that its client cancelled. */
  statusCode: z.number().nullish(),
  errorMessage: z.string().nullish(),
  promptTokens: z.number().nullish(),
  completionTokens: z.number().nullish(),
  totalTokens: z.number().nullish(),
  requestDurationMs: z.number().nullish(),
  timeToFirstTokenMs: z.number().nullish(),
  tokensPerSecond: z.number().nullish(),
  workerId: z.string().nullish(),
  workerName: z.string().nullish(),
  /** With speculative decoding, the share of draft tokens that were kept, from 0 to 1. */
  draftAcceptanceRate: z.number().nullish(),
  /** For a transcription, the audio's length. */
  audioSeconds: z.number().nullish(),
  audioFormat: z.string().nullish(),
});

const undocumented = z.record(z.string(), z.unknown());
export const usageTotals = z.union([undocumented, z.array(undocumented)]);

/** A request that a worker is running now. */
export type InflightRequest = z.infer<typeof inflightRequest>;
/** A request that has finished, failed or been cancelled. */
export type UsageLog = z.infer<typeof usageLog>;
/** Totals of the usage log. Pendra doesn't document their fields, so they are passed on, in camelCase. */
export type UsageTotals = z.infer<typeof usageTotals>;
