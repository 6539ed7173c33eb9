import { execFileSync } from "node:child_process";
import { hasYamlHost } from "../scripts/engine/install";
import { type Contender, type Provider, setUp, type Setup } from "./contender";
import { UP } from "./pace";
import { median, printTable, seconds, timed } from "./report";

type Row = (string | number)[];
type Language = NonNullable<Setup["language"]>;

interface Command {
  name: string;
  args: string[];
  /** Whether the GPUs must be running first. */
  needsGpus?: boolean;
}

interface Comparison {
  gpus: number;
  rounds: number;
  /** The bare provider runs from this too. */
  language: Language;
  commands: Command[];
}

const ROUND_TRIP_MS = 50;
const INSTANT = { rentIntervalSeconds: 0, boot: { phases: [], download: [] } };
const WITH_SDK = "JavaScript, importing the SDK";

const PREVIEW_NEW = { name: "preview, new", args: ["preview"] };
const PREVIEW = { name: "preview, unchanged", args: ["preview"], needsGpus: true };
const DESTROY = { name: "destroy", args: ["destroy", "--yes", "--skip-preview"], needsGpus: true };

async function bringUp({ project, simulator }: Contender): Promise<void> {
  if (project.state().length > 0) return;
  simulator.latencyMs = 0;
  await project.run("pulumi", ...UP);
  simulator.latencyMs = ROUND_TRIP_MS;
}

/** Times each command on our provider, the bare one, and where they apply, the floor and our plugin from YAML. */
async function compare(enginePath: string, { gpus, rounds, language, commands }: Comparison): Promise<Row[]> {
  const entrants: [label: string, Provider, Language][] = [
    ["bare", "bare", language],
    [`ours, from ${language}`, "ours", language],
  ];
  if (language === WITH_SDK) entrants.push(["two empty entries a GPU", "floor", language]);
  if (language === WITH_SDK && hasYamlHost(enginePath)) entrants.push(["ours, from YAML", "ours", "YAML"]);
  const simulator = { ...INSTANT, latencyMs: ROUND_TRIP_MS };
  const contenders = await Promise.all(
    entrants.map(([, provider, language]) => setUp(enginePath, provider, { gpus, language, simulator })),
  );

  const rows: Row[] = [];
  try {
    for (const { name, args, needsGpus } of commands) {
      const times = contenders.map((): number[] => []);
      for (let round = 0; round < rounds; round++) {
        if (needsGpus) await Promise.all(contenders.map(bringUp));
        // Taking turns spreads any change in the machine's speed over all of them.
        for (const [index, { project, simulator }] of contenders.entries()) {
          simulator.requests.length = 0;
          times[index]?.push(await timed(() => project.run("pulumi", ...args)));
        }
      }
      const medians = times.map(median);
      for (const [index, ms] of medians.entries()) {
        const ratio = (ms / (medians[0] ?? NaN)).toFixed(2);
        const requests = contenders[index]?.simulator.requests.length ?? NaN;
        rows.push([gpus, name, entrants[index]?.[0] ?? "", seconds(ms), ratio, requests]);
      }
    }
    return rows;
  } finally {
    await Promise.all(contenders.map((contender) => contender.dispose()));
  }
}

async function printComparisons(enginePath: string, comparisons: Comparison[]): Promise<void> {
  if (!hasYamlHost(enginePath)) console.log("This Pulumi has no YAML host, so YAML isn't measured.");
  for (const comparison of comparisons) {
    printTable(
      `Commands, with a 50 ms round trip; medians of ${comparison.rounds}`,
      ["GPUs", "Command", "Provider", "Time", "Against bare", "Requests"],
      await compare(enginePath, comparison),
    );
  }
}

export function benchCommands(enginePath: string): Promise<void> {
  return printComparisons(enginePath, [
    { gpus: 1, rounds: 7, language: WITH_SDK, commands: [PREVIEW_NEW] },
    { gpus: 1, rounds: 5, language: "TypeScript, importing the SDK", commands: [PREVIEW_NEW] },
    { gpus: 100, rounds: 5, language: WITH_SDK, commands: [PREVIEW_NEW, PREVIEW, DESTROY] },
  ]);
}

/** The most memory that Pulumi and all its children held at once, in MiB. */
async function peakMemory({ project }: Contender, args: string[]): Promise<number> {
  const running = project.start("pulumi", args);
  let peakKib = 0;
  const sampler = setInterval(() => {
    const pids = [process.pid, ...running.family()];
    const table = execFileSync("ps", ["-o", "pid=,rss=", "-p", pids.join()], { encoding: "utf8" })
      .trim()
      .split("\n");
    const sizes = table.map((line) => line.trim().split(/\s+/).map(Number));
    peakKib = Math.max(
      peakKib,
      sizes.reduce((sum, [pid, kib = 0]) => sum + (pid === process.pid ? 0 : kib), 0),
    );
  }, 100);
  await running.finished.finally(() => clearInterval(sampler));
  return peakKib / 1024;
}

/** Every GPU has a request that outlasts its 3 s drain. Sampling memory slows a run, so that is a run apart. */
async function busyStack(enginePath: string, gpus: number): Promise<Row> {
  const contender = await setUp(enginePath, "ours", { gpus, simulator: INSTANT });
  const { project, simulator } = contender;
  try {
    await bringUp(contender);
    const memory = await peakMemory(contender, PREVIEW.args);
    for (const { workerId } of simulator.ledger()) simulator.beginRequest(workerId);
    const ms = await timed(() => project.run("pulumi", ...DESTROY.args, "--parallel", `${gpus}`));
    return [gpus, memory.toFixed(0), seconds(ms), simulator.received("GET /usage/inflight").length];
  } finally {
    await contender.dispose();
  }
}

export async function benchDrain(enginePath: string): Promise<void> {
  printTable(
    "A preview's memory, and a destroy with every GPU draining for 3 s",
    ["GPUs", "MiB", "Destroy", "Drain requests"],
    [await busyStack(enginePath, 10), await busyStack(enginePath, 100)],
  );
}
