import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";

/** How many requests came in each 10 minutes. Only the shape counts. */
export interface Trace {
  name: string;
  counts: number[];
}

/** In seconds, oldest first. */
export interface Requests {
  seconds: number;
  arrivals: Float64Array;
  durations: Float32Array;
  meanDuration: number;
  /** The slots that they keep busy, at each 10 minutes. */
  busySlots: number[];
}

export const STEP = 600;
export const STEPS_A_DAY = 144;
const WEEK = 7 * STEPS_A_DAY;

/** Mulberry32: from 0 up to 1, the same for the same seed. */
export function randomNumbers(seed: number): () => number {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

const normal = (random: () => number): number =>
  Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());

/** The last week of each CSV file in a folder. A file has a header, and then `minute,requests` for each 10 minutes. */
export function readTraces(folder: string): Trace[] {
  const files = readdirSync(folder).filter((file) => /\.csv$/i.test(file));
  if (files.length === 0) throw new Error(`${folder} has no CSV file.`);
  return files.sort().map((file) => {
    const [, ...lines] = readFileSync(join(folder, file), "utf8").trim().split("\n");
    const rows = lines.map((line) => line.split(",").map((cell) => (cell.trim() ? Number(cell) : NaN)));
    const bad = rows.findIndex(
      ([minute, count = NaN], at) => minute !== rows[0]![0]! + at * 10 || !(count >= 0),
    );
    if (bad >= 0)
      throw new Error(
        `Line ${bad + 2} of ${file} must be a minute, 10 after the last, and a count of requests.`,
      );
    const counts = rows.slice(-WEEK).map(([, count]) => count!);
    if (!(nearPeak(counts) > 0)) throw new Error(`The last week of ${file} has almost no requests.`);
    return { name: basename(file, ".csv"), counts };
  });
}

/** Three made-up weeks: a daily curve, times a wander that forgets itself in about an hour, with some bursts. */
export function syntheticTraces(seed: number = 1): Trace[] {
  const kinds = [
    { name: "office hours", night: 0.1, weekend: 0.4, wander: 0.05, burstsADay: 0 },
    { name: "round the clock", night: 0.35, weekend: 0.9, wander: 0.08, burstsADay: 0.5 },
    { name: "restless", night: 0.2, weekend: 0.7, wander: 0.13, burstsADay: 1 },
  ];
  return kinds.map(({ name, night, weekend, wander, burstsADay }, index) => {
    const random = randomNumbers(seed * kinds.length + index);
    let [drift, burst] = [0, 0];
    const counts = Array.from({ length: WEEK }, (_, step) => {
      const daylight = Math.sin((Math.PI * step) / STEPS_A_DAY) ** 4;
      drift = 0.85 * drift + wander * normal(random);
      burst = 0.7 * burst + (random() < burstsADay / STEPS_A_DAY ? 0.3 + 0.4 * random() : 0);
      const height = step >= 5 * STEPS_A_DAY ? weekend : 1;
      return (night + (1 - night) * daylight * height) * Math.exp(drift) * (1 + burst);
    });
    return { name, counts };
  });
}

const nearPeak = (counts: number[]): number =>
  counts.toSorted((a, b) => a - b)[Math.floor(0.995 * counts.length)] ?? NaN;

/** Poisson arrivals with log-normal durations, scaled so that the 99.5th percentile keeps `peakSlots` busy. */
export function requestsOf({ counts }: Trace, peakSlots: number, meanDuration: number = 8): Requests {
  const sigma = 0.7;
  const random = randomNumbers(7);
  const factor = peakSlots / nearPeak(counts);
  const busySlots = counts.map((count) => count * factor);
  const seconds = counts.length * STEP;
  const expected = (busySlots.reduce((sum, busy) => sum + busy) * STEP) / meanDuration;
  const arrivals = new Float64Array(Math.ceil(1.1 * expected + (peakSlots * STEP) / meanDuration + 1000));
  let count = 0;
  let due = -Math.log(1 - random());
  for (let second = 0; second < seconds; second++) {
    const step = Math.floor(second / STEP);
    const [from = 0, to = from] = [busySlots[step], busySlots[step + 1]];
    const rate = (from + (to - from) * (second / STEP - step)) / meanDuration;
    for (; due < rate; due -= Math.log(1 - random())) arrivals[count++] = second + due / rate;
    due -= rate;
  }
  const durations = new Float32Array(count).map(
    () => meanDuration * Math.exp(sigma * normal(random) - sigma ** 2 / 2),
  );
  return { seconds, arrivals: arrivals.subarray(0, count), durations, meanDuration, busySlots };
}
