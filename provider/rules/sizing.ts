// The load is the number of busy slots, minute by minute over the last hour. Two moving averages follow it, over
// about 4 and 20 minutes. A new GPU is a quarter of an hour away, so the rule expects the slow average, plus twice
// what the fast one is above it, plus their usual gap in the hour. It keeps 40% more slots than that, for the
// jumps that nothing foretells, or what Erlang's C formula needs for 99% of requests to wait under 10 s, which is
// more in a small fleet. It shrinks only as far as would suit a tenth more load. The constants come from replays.
//
// For example, the averages are 20 and 22 and their usual gap is 1. The rule expects 20 + 4 + 1 = 25 busy slots, so
// it wants 35, which is 9 GPUs of 4 slots. A fleet of 12 would shrink to 10.
import { HOUR, MINUTE, SECOND } from "../base/clock";
import { PendraError } from "../base/errors";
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
  /** How long each of those has run, as far as that is known. */
  runningForMs?: readonly number[];
  /** The requests that are queued. */
  waiting: number;
  /** The last hour's finished requests, oldest first. */
  requests: readonly { finishedAt: number; durationMs: number }[];
}

export interface Sizing {
  size: number;
  bounds: Bounds;
  /** The slots that were busy, on average, in the last few minutes. */
  load?: number;
  /** One line, such as "4 GPUs (bounds 1 to 8): 9.1 slots busy, 10.4 expected, 4 a GPU". */
  reason: string;
}

export const LOOK_BACK_MS = HOUR;

/** The number of members that an `up` would give a fleet. It throws for a scale that a preview would refuse. */
export function sizeFleet(scale: Scale, load: FleetLoad): number {
  return explainSize(parseScale(scale), load).size;
}

/** `spanMs` is how far back the requests go, if the log was too long to read a whole hour of it. */
export function explainSize(scale: Scale, seen: FleetLoad, spanMs: number = LOOK_BACK_MS): Sizing {
  const { now, size, slots, running, waiting, requests } = seen;
  const workMs = requests.reduce((sum, { durationMs }) => sum + Math.min(durationMs, LOOK_BACK_MS), 0);
  if (![now, size, slots - 1, running, waiting, workMs].every((value) => value >= 0 && value < Infinity))
    throw new PendraError(
      "now, size, running, waiting and each durationMs must be 0 or more, and slots 1 or more.",
    );
  const meanMs = workMs / requests.length || MINUTE;
  const { load, usual, expected } = forecast(busySlots(seen, workMs, spanMs), meanMs);

  const bounds = boundsAt(scale, now);
  const gpusFor = (times: number): number => {
    const needed = scale.targetUtilisation
      ? (times * expected) / scale.targetUtilisation
      : Math.max(1.4 * times * expected, erlangSlots(Math.min(times * usual, bounds.max * slots), meanMs));
    return Math.ceil(needed / slots - 0.01);
  };
  // A fleet at 0 shows no load and can't come back by itself, so the last GPU stays while there is any.
  const fewest = Math.max(Math.ceil(running / slots), Math.sign(requests.length + waiting));
  // A log that was cut short may show only a lull, so one that covers 5 minutes gives up a quarter at most.
  const proven = Math.floor(size * (1 - spanMs / (20 * MINUTE)));
  const wanted = Math.max(fewest, proven, gpusFor(1), Math.min(size, gpusFor(1.1)));
  const why = `${load.toFixed(1)} slots busy, ${expected.toFixed(1)} expected, ${slots} a GPU`;
  return { ...withinBounds(bounds, wanted, why), load };
}

export function withinBounds(bounds: Bounds, wanted: number, why: string): Sizing {
  const { min, max, window } = bounds;
  const size = Math.min(Math.max(wanted, min), max);
  const during = window ? ` during "${window.during}"` : "";
  return {
    size,
    bounds,
    reason: `${size} GPU${size === 1 ? "" : "s"} (bounds ${min} to ${max}${during}): ${why}`,
  };
}

/** The mean number of busy slots in each minute, oldest first. A queued request counts as if it had a slot. */
function busySlots(seen: FleetLoad, workMs: number, spanMs: number): number[] {
  const { now, waiting, requests, runningForMs = [] } = seen;
  const stepMs = Math.min(MINUTE, spanMs);
  const ageless = Math.max(seen.running - runningForMs.length, 0);
  const busy = new Array<number>(Math.floor(spanMs / stepMs)).fill(0);
  const add = (end: number, length: number): void => {
    for (let ago = Math.floor(end); ago < Math.min(end + length, busy.length); ago++)
      busy[ago]! += Math.min(end + length, ago + 1) - Math.max(end, ago);
  };
  for (const ms of runningForMs) add(0, ms / stepMs);
  if (workMs === 0) return busy.map((slots, ago) => slots + ageless + (ago ? 0 : waiting)).reverse();
  for (const { finishedAt, durationMs } of requests) {
    const length = Math.min(durationMs, LOOK_BACK_MS) / stepMs;
    add(Math.max(now - finishedAt, 0) / stepMs, length);
    // A request of unknown age is taken to be as old as those in the log were, at a random moment.
    for (let ago = 0; ago < Math.min(length, busy.length); ago++) {
      const part = Math.min(length - ago, 1);
      const share = ((ageless + (ago ? 0 : waiting)) * stepMs) / workMs;
      busy[ago]! += share * part * (length - ago - part / 2);
    }
  }
  return busy.reverse();
}

function forecast(busy: number[], meanMs: number): { load: number; usual: number; expected: number } {
  let fast = busy.slice(0, 10).reduce((sum, slots, _, first) => sum + slots / first.length, 0);
  let [slow, peak, variance] = [fast, fast, 0];
  for (const slots of busy) {
    fast += (slots - fast) / 4;
    slow += (fast - slow) / 20;
    peak = Math.max(peak, fast);
    variance += (fast - slow) ** 2 / busy.length;
  }
  // Random arrivals open a gap even under a steady load, and Erlang's formula already allows for those.
  const gap = Math.sqrt(Math.max(variance - 0.3 * Math.min(meanMs / MINUTE, 1) * slow, 0));
  // The limits keep a fall from growing the fleet, and a sudden step from running away with it.
  const expected = slow + 2 * Math.max(fast - slow, 0) + Math.min(gap, peak - slow);
  return { load: fast, usual: slow, expected: Math.min(expected, 1.5 * peak) };
}

function erlangSlots(load: number, meanMs: number): number {
  for (let slots = 1, blocked = 1; load > 0; slots++) {
    blocked = (load * blocked) / (slots + load * blocked);
    const queued = (slots * blocked) / (slots - load * (1 - blocked));
    if (slots > load && queued * Math.exp((-(slots - load) * 10 * SECOND) / meanMs) <= 0.01) return slots;
  }
  return 0;
}
