import { Cron } from "croner";
import { z } from "zod";
import { MINUTE } from "../base/clock";
import { messageOf, PendraError } from "../base/errors";
import { quote } from "../base/text";
import { listOf, numeric, requireArguments, text, wholeNumber } from "../base/validation";
import { LARGEST_FLEET } from "./fleet";

// This file loads zod, so a file that every program loads may import only its types.

/** How a fleet follows its load. Each `up` sizes it afresh, so run one every five minutes. */
export interface Scale {
  /** The fewest members, from 0 to 500. A fleet at 0 shows no load, so 0 needs a window that raises it. */
  min: number;
  /** The most members, up to 500. */
  max: number;
  /**
   * The share of the GPUs' slots to fill at the expected load, above 0 and up to 1.
   *
   * @default enough headroom for 99% of requests to wait under 10 seconds
   * @example 0.6
   */
  targetUtilisation?: number;
  /** Times that have other bounds. The first window that matches applies. */
  schedule?: ScaleWindow[];
}

/** A time at which a fleet has other bounds. A bound that it sets wins over both of the fleet's. */
export interface ScaleWindow {
  /**
   * A cron expression that matches every minute of the window, so its first field is usually `*`.
   *
   * @example "* 7-18 * * MON-FRI"
   */
  during: string;
  /** The time zone of `during`, such as `"Europe/London"` or `"UTC"`. */
  timeZone: string;
  /** The fewest members during the window. By default, the fleet's. */
  min?: number;
  /** The most members during the window. By default, the fleet's. */
  max?: number;
}

export interface Bounds {
  min: number;
  max: number;
  /** The window that they come from, if any. */
  window?: ScaleWindow;
}

const bound = wholeNumber(0, LARGEST_FLEET);
const scaleSchema = z.object({
  min: bound,
  max: bound,
  targetUtilisation: numeric("a number above 0 and up to 1", (share) => share > 0 && share <= 1).optional(),
  schedule: listOf(z.unknown()).optional(),
});
const windowSchema = z.object({
  during: text,
  // Abbreviations are refused, since Node.js takes BST for Bangladesh and EST for a zone with no summer time.
  timeZone: text.refine(
    (zone) => /\/|^utc$/i.test(zone) && !failureOf("* * * * *", zone),
    'must name a time zone, such as "Europe/London" or "UTC"',
  ),
  min: bound.optional(),
  max: bound.optional(),
});

/** Checks a scale as a user gave it. The result is plain data, which parses to itself. */
export function parseScale(given: unknown): Scale {
  const { schedule, ...scale } = parseFields("scale", scaleSchema, given);
  const windows = schedule?.map((item, index) => {
    const path = `scale.schedule[${index}]`;
    const window = parseFields(path, windowSchema, item);
    const failure = failureOf(window.during, window.timeZone);
    const example = 'a cron expression such as "* 7-18 * * MON-FRI"';
    if (failure)
      throw new PendraError(
        `In ${path}, during must be ${example}, not ${quote(window.during)}: ${failure}.`,
      );
    if ((window.min ?? window.max) === undefined) throw new PendraError(`In ${path}, set min, max or both.`);
    return window;
  });
  if (scale.min === 0 && !windows?.some(({ min }) => min)) {
    throw new PendraError(
      "In scale, min is 0 and no window raises it. A fleet with no GPU shows no load, so it would never grow. " +
        "Set min to 1, or add a window with a higher min to schedule.",
    );
  }
  return { ...scale, ...(windows && { schedule: windows }) };
}

function parseFields<T extends z.ZodObject>(path: string, schema: T, given: unknown): z.infer<T> {
  const values = requireArguments(path, schema, given);
  const { min = 0, max = Infinity } = values as Partial<Bounds>;
  if (min > max) throw new PendraError(`In ${path}, min (${min}) is above max (${max}).`);
  return values;
}

const cronOf = (during: string, timezone: string): Cron => new Cron(during, { timezone, mode: "5-part" });

function failureOf(during: string, timeZone: string): string | undefined {
  if (during.startsWith("@")) return "it needs five fields";
  try {
    const cron = cronOf(during, timeZone);
    return cron.nextRun(new Date(0)) && !cron.getOnce() ? undefined : "it matches no minute of any year";
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: |\.$/g, "");
  }
}

function boundsOf(scale: Scale, window?: ScaleWindow): Bounds {
  if (!window) return { min: scale.min, max: scale.max };
  const { min = Math.min(scale.min, window.max ?? Infinity), max = Math.max(scale.max, min) } = window;
  return { min, max, window };
}

export function boundsAt(scale: Scale, now: number): Bounds {
  const minute = new Date(Math.floor(now / MINUTE) * MINUTE);
  const window = scale.schedule?.find(({ during, timeZone }) => cronOf(during, timeZone).match(minute));
  return boundsOf(scale, window);
}

/** The most members that the fleet can have at any time. */
export const highestMax = (scale: Scale): number => Math.max(...allBounds(scale).map(({ max }) => max));

export function allBounds(scale: Scale): Bounds[] {
  return [undefined, ...(scale.schedule ?? [])].map((window) => boundsOf(scale, window));
}

const WEEK_MINUTES = 7 * 24 * 60;
const MINUTES_BETWEEN_RUNS = 5;

/**
 * The hours of a month, of 730, for which each pair of bounds may hold, the highest pair first. Each minute of the
 * week is tried once, in one of the 52 weeks of a fixed year, so the answer is quick and never changes. A size lasts
 * until the next run, and a window that names dates or months may or may not apply on any day.
 */
export function hoursByBounds(scale: Scale): { min: number; max: number; hours: number }[] {
  const windows = (scale.schedule ?? []).map((window) => {
    const [minute, hour, day, month, weekday] = window.during.split(/\s+/);
    const cron = cronOf(`${minute} ${hour} * * ${day === "*" ? weekday : "*"}`, window.timeZone);
    return { cron, bounds: boundsOf(scale, window), isWeekly: day === "*" && month === "*" };
  });
  const possibleAt = (time: Date): Bounds[] => {
    const matches = windows.filter(({ cron }) => cron.match(time));
    const certain = matches.findIndex(({ isWeekly }) => isWeekly);
    return [...matches.map(({ bounds }) => bounds), scale].slice(0, certain + 1 || undefined);
  };
  const runs = Array.from({ length: WEEK_MINUTES / MINUTES_BETWEEN_RUNS }, (_, run) => {
    const start = (run % 52) * WEEK_MINUTES + run * MINUTES_BETWEEN_RUNS;
    const minutes = Array.from({ length: MINUTES_BETWEEN_RUNS }, (_, later) => start + later);
    const possible = minutes.flatMap((minute) => possibleAt(new Date(Date.UTC(2025, 0, 1, 0, minute))));
    return {
      min: Math.min(...possible.map(({ min }) => min)),
      max: Math.max(...possible.map(({ max }) => max)),
    };
  });
  return [...Map.groupBy(runs, ({ min, max }) => `${min} ${max}`).values()]
    .map((alike) => ({ ...alike[0]!, hours: Math.round((730 * 100 * alike.length) / runs.length) / 100 }))
    .sort((a, b) => b.max - a.max || b.min - a.min);
}
