import { fleet } from "./front-ends";

export const LOG = "GET /usage/logs";

export const SCALE = { min: 1, max: 4, targetUtilisation: 0.5 };
/** Always in force, so the fleet is at 0. */
export const CLOSED = {
  ...SCALE,
  schedule: [{ during: "* * * * *", timeZone: "UTC", max: 0 }],
};

export const scaled = (properties = {}, options = {}) =>
  fleet({ scale: SCALE, drainSeconds: 0, ...properties }, options);

/** Starts live requests that need this many GPUs under `SCALE`, as if they had been coming for an hour. */
export function loadFor(simulator, gpus, model?) {
  // The earlier traffic's requests must end first, or they would be logged on top of the new load.
  simulator.playTraffic({ busySlots: 0, model, backfill: true });
  simulator.advance(21_000);
  return simulator.playTraffic({ busySlots: 2 * gpus - 1, seconds: 20, model, backfill: true });
}
