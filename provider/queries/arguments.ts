import { z } from "zod";
import { rentalId } from "../base/ids";
import { argumentsOf, listOf, oneOf, price, text, wholeNumber } from "../base/validation";

export const none = z.object({});

export const offers = argumentsOf({
  /** Variant ids that must fit on the GPU together. */
  models: listOf(text).optional(),
  /** Only this tier. By default, every tier that your organisation allows. */
  tierId: text.optional(),
  /** Only offers at or under this price, in pounds an hour. */
  maxPricePerHourGbp: price.optional(),
});

export const oneRental = argumentsOf({
  /** The rental's id, such as a `RentedGpu`'s `id`. */
  id: text.transform(rentalId),
});

export const requests = argumentsOf({
  /** Only those of this worker. */
  workerId: text.optional(),
});

export const logs = argumentsOf({
  ...requests.shape,
  /** How many rows at most: a whole number from 1 up, or `Infinity`. The default is 50. */
  limit: wholeNumber(1, Infinity).optional(),
});

export const events = argumentsOf({
  ...logs.shape,
  /** Only events of this type, such as `"disconnected"`. */
  eventType: text.toLowerCase().optional(),
});

export const period = argumentsOf({
  /** How many days to add up, from 1 to 365. The default is 30. */
  days: wholeNumber(1, 365).optional(),
});

export const breakdown = argumentsOf({
  ...period.shape,
  /** What to rank by. The default is `"tokens"`. */
  sort: oneOf("tokens", "requests").optional(),
});

export const power = argumentsOf({
  /** The worker, such as a `RentedGpu`'s `workerId`. */
  workerId: text,
  /** How far back to look. The default is `"24h"`. */
  range: oneOf("1h", "24h", "7d", "30d").optional(),
});

/** The arguments of `getOffers`. */
export type GetOffersArgs = z.infer<typeof offers>;
/** The arguments of `getRental` and `getPlacement`. */
export type GetRentalArgs = z.infer<typeof oneRental>;
/** The arguments of `getInflightRequests`. */
export type GetInflightRequestsArgs = z.infer<typeof requests>;
/** The arguments of `getUsageLogs`. */
export type GetUsageLogsArgs = z.infer<typeof logs>;
/** The arguments of `getWorkerEvents`. */
export type GetWorkerEventsArgs = z.infer<typeof events>;
/** The arguments of `getUsageSummary` and `getDailyUsage`. */
export type GetUsageArgs = z.infer<typeof period>;
/** The arguments of `getUsageBreakdown`. */
export type GetUsageBreakdownArgs = z.infer<typeof breakdown>;
/** The arguments of `getWorkerPower`. */
export type GetWorkerPowerArgs = z.infer<typeof power>;
