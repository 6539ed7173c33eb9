import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { decideSize } from "../../provider/actions/load";
import { readSettings } from "../../provider/api/settings";
import { Connection } from "../../provider/core/connection";
import { startSimulator } from "../../provider/testing";
import { ROOT } from "../../scripts/engine/install";
import { mean, printTable } from "../report";
import { drawPicture } from "./picture";
import { type Outcome, replay, type Rule, SLOTS } from "./replay";
import { ourRule, peerRule, PEERS } from "./rules";
import { readTraces, type Requests, requestsOf, STEPS_A_DAY, syntheticTraces, type Trace } from "./traffic";

const MOST_LATE = 0.01;

/** The fleet sized for the peak has `peak` GPUs, and the trace's 99.5th percentile fills 70% of its slots. */
const requestsAt = (trace: Trace, peak: number): Requests => requestsOf(trace, 0.7 * SLOTS * peak);

/** The fewest GPU-hours with at most 1% late that a search by halves finds, where a higher setting is leaner. */
function tune(low: number, high: number, within: number, run: (setting: number) => Outcome): number {
  let best = Infinity;
  while (high - low > within) {
    const middle = (low + high) / 2;
    const { late, gpuHours } = run(middle);
    if (late <= MOST_LATE) [low, best] = [middle, Math.min(best, gpuHours)];
    else high = middle;
  }
  return best;
}

/** The columns of both tables. Hours are shares of those of the fleet sized for the peak, unless they say otherwise. */
function measure(trace: Trace, peak: number): Record<"defaults" | "tuned", Record<string, number>> {
  const requests = requestsAt(trace, peak);
  const bounds = { min: 1, max: 2 * peak };
  const peakHours = (peak * requests.seconds) / 3600;
  const run = (rule: Rule): Outcome => replay(requests, peak, rule);
  let smallest = 2 * peak;
  while (smallest > 1 && replay(requests, smallest - 1, () => smallest - 1).late <= MOST_LATE) smallest--;
  const smallestHours = (peakHours * smallest) / peak;

  const [often, seldom] = [run(ourRule(bounds)), run(ourRule(bounds, 900))];
  const ours = tune(0.2, 1, 0.01, (targetUtilisation) => run(ourRule({ ...bounds, targetUtilisation })));
  const peers = Object.entries(PEERS).map(([name, peer]): [string, number] => [
    name,
    tune(0.2, 1.8, 0.01, (targetUtilisation) =>
      run(peerRule(peer, { ...bounds, targetUtilisation }, requests.meanDuration)),
    ) / peakHours,
  ]);
  return {
    defaults: {
      "GPU-hours": often.gpuHours / peakHours,
      "Late, %": often.late * 100,
      "Rentals a day": (often.rentals * STEPS_A_DAY) / trace.counts.length,
      "Against the smallest fixed fleet": often.gpuHours / smallestHours,
      "Every 15 minutes": seldom.gpuHours / peakHours,
      "Late then, %": seldom.late * 100,
      "Billed by whole hours": often.wholeHours / peakHours,
    },
    tuned: { Ours: ours / peakHours, ...Object.fromEntries(peers), "Smallest fixed fleet": smallest / peak },
  };
}

const geometricMean = (values: number[]): number => Math.exp(mean(values.map(Math.log)));

function printFigures(title: string, traces: Trace[], figures: Record<string, number>[]): void {
  const columns = Object.keys(figures[0] ?? {});
  const overall = columns.map((column) => {
    const values = figures.map((row) => row[column] ?? NaN);
    return column.startsWith("Late") ? Math.max(...values) : geometricMean(values);
  });
  const names = [...traces.map(({ name }) => name), "Geometric mean, or the most late"];
  const cell = (value: number): string => (value === Infinity ? "none would do" : value.toPrecision(3));
  const rows = [...figures.map(Object.values), overall].map((row, index) => [
    names[index] ?? "",
    ...row.map(cell),
  ]);
  printTable(title, ["Trace", ...columns], rows);
}

/** The real reading of the load, over HTTP, with an hour's log of each length. */
async function countRequests(rows: number): Promise<(string | number)[]> {
  const simulator = await startSimulator();
  try {
    simulator.playTraffic({ busySlots: (rows * 8) / 3600, backfill: true });
    const connection = new Connection(readSettings(simulator.env));
    const { reason } = await decideSize(connection, { scale: { min: 1, max: 500 }, models: ["qwen3.5:4b"] });
    return [rows, simulator.requests.length, reason];
  } finally {
    await simulator.close();
  }
}

export async function benchScaling(folder?: string): Promise<void> {
  const traces = folder ? readTraces(resolve(process.env.INIT_CWD ?? "", folder)) : syntheticTraces();
  for (const peak of [5, 20]) {
    const figures = traces.map((trace) => measure(trace, peak));
    const against = `against the fleet sized for a peak of ${peak} GPUs`;
    printFigures(
      `Scaling at default settings, ${against}`,
      traces,
      figures.map(({ defaults }) => defaults),
    );
    printFigures(
      `Each rule tuned to at most 1% late, ${against}`,
      traces,
      figures.map(({ tuned }) => tuned),
    );
  }
  const counts = [];
  for (const rows of [900, 18_000, 450_000]) counts.push(await countRequests(rows));
  printTable("One decision", ["Rows in the last hour", "Requests", "Result"], counts);

  // Always of made-up days, so that it is the same on every run and holds nobody's data.
  const { counts: week, name } = syntheticTraces()[1]!;
  const requests = requestsAt({ name, counts: week.slice(0, 3 * STEPS_A_DAY) }, 20);
  const outcome = replay(requests, 6, ourRule({ min: 1, max: 20 }));
  writeFileSync(join(ROOT, "docs/scaling.svg"), drawPicture(requests, outcome, 20));
}
