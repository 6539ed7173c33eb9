import { MINUTE, SECOND } from "../base/clock";
import { type Bounds, boundsAt, parseScale, type Scale } from "../component/scale";

/** What a fleet is sized by. */
export interface FleetLoad {
  /** Milliseconds since 1970. */
  now: number;
  /** The members now. */
  size: number;
  /** The requests that one GPU runs at once. */
  slots: number;
  /** The requests in flight. */
  running: number;
  /** The requests that are queued. */
  waiting: number;
  /** The last hour's finished requests, oldest first. */
  requests: readonly { finishedAt: number; durationMs: number }[];
}

export interface Sizing {
  size: number;
  bounds: Bounds;
  /** The slots that were busy, on average, in the last few minutes. */
  load: number;
  /** One line, such as "4 GPUs (bounds 1 to 8): 9.1 slots busy, 10.4 expected, 4 a GPU". */
  reason: string;
}

export const LOOK_BACK_MS = 60 * MINUTE;
const STEP_MS = 5 * MINUTE;

/** The number of members that an `up` would give a fleet. It throws for a scale that a preview would refuse. */
export function sizeFleet(scale: Scale, load: FleetLoad): number {
  return explainSize(parseScale(scale), load).size;
}

/** `spanMs` is how far back the requests go, if the log was too long to read a whole hour of it. */
export function explainSize(scale: Scale, seen: FleetLoad, spanMs: number = LOOK_BACK_MS): Sizing {
  const { now, size, slots, running, waiting, requests } = seen;
  const stepMs = Math.min(STEP_MS, spanMs);
  const steps = new Array<number>(Math.floor(spanMs / stepMs)).fill(0);
  let workMs = 0;
  for (const { finishedAt, durationMs } of requests) {
    const index = Math.floor(Math.max(now - finishedAt, 0) / stepMs);
    if (index < steps.length) steps[index] = (steps[index] ?? 0) + durationMs / stepMs;
    workMs += durationMs;
  }
  const meanMs = workMs / requests.length || stepMs;
  const load = (steps[0] ?? 0) + waiting * Math.min(meanMs / stepMs, 1);
  const expected = Math.max(
    load,
    ...steps.map((busy, age) => busy * 0.93 ** age),
    requests.length ? 0 : running,
  );
  const needed = (busy: number): number =>
    Math.ceil(
      (scale.targetUtilisation ? busy / scale.targetUtilisation : slotsFor(busy * 1.1, meanMs)) / slots -
        0.02,
    );
  const wanted = Math.max(
    needed(expected),
    Math.ceil(running / slots),
    Math.min(size, needed(expected * 1.1)),
  );
  const why = `${load.toFixed(1)} slots busy, ${expected.toFixed(1)} expected, ${slots} a GPU`;
  return { ...withinBounds(boundsAt(scale, now), wanted, why), load };
}

export function withinBounds(bounds: Bounds, wanted: number, why: string): Omit<Sizing, "load"> {
  const { min, max, window } = bounds;
  const size = Math.min(Math.max(wanted, min), max);
  const during = window ? ` during "${window.during}"` : "";
  return {
    size,
    bounds,
    reason: `${size} GPU${size === 1 ? "" : "s"} (bounds ${min} to ${max}${during}): ${why}`,
  };
}

function slotsFor(load: number, meanMs: number): number {
  if (load === 0) return 0;
  for (let slots = 1, blocked = 1; ; slots++) {
    blocked = (load * blocked) / (slots + load * blocked);
    const queued = (slots * blocked) / (slots - load * (1 - blocked));
    if (slots > load && queued * Math.exp((-(slots - load) * 10 * SECOND) / meanMs) <= 0.01) return slots;
  }
}
