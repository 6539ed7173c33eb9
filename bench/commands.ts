import { execFileSync } from "node:child_process";
import { type Contender, type Setup, setUp } from "./contender";
import { median, printTable, seconds, timed } from "./report";

type Row = (string | number)[];

const ROUND_TRIP_MS = 50;
const INSTANT = { rentIntervalSeconds: 0, boot: { phases: [], download: [] } };
const WITH_SDK = "JavaScript, importing the SDK";
const UP = ["up", "--yes", "--skip-preview"];
const DESTROY = ["destroy", "--yes", "--skip-preview"];

async function bringUp({ project, simulator }: Contender): Promise<void> {
  simulator.latencyMs = 0;
  await project.run("pulumi", ...UP);
  simulator.latencyMs = ROUND_TRIP_MS;
}

/** The most memory that Pulumi and all its children held at once, in MiB. Sampling slows them, so it is a run apart. */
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

async function compare(
  enginePath: string,
  gpus: number,
  language: Setup["language"],
  rounds: number,
): Promise<Row[]> {
  const setup = { gpus, language, simulator: { ...INSTANT, latencyMs: ROUND_TRIP_MS } };
  const ours = await setUp(enginePath, "ours", setup);
  const bare = await setUp(enginePath, "bare", setup);
  const rows: Row[] = [];

  const measure = async (
    name: string,
    args: string[],
    before?: (contender: Contender) => Promise<void>,
  ): Promise<void> => {
    const times = new Map([ours, bare].map((contender): [Contender, number[]] => [contender, []]));
    // Taking turns spreads any change in the machine's speed over both.
    for (let round = 0; round < rounds; round++) {
      for (const [contender, own] of times) {
        await before?.(contender);
        contender.simulator.requests.length = 0;
        own.push(await timed(() => contender.project.run("pulumi", ...args)));
      }
    }
    const requests = ours.simulator.requests.length;
    await before?.(ours);
    const memory = await peakMemory(ours, args);
    const [oursMs = NaN, bareMs = NaN] = [...times.values()].map(median);
    rows.push([
      gpus,
      `${language}`,
      name,
      seconds(oursMs),
      seconds(bareMs),
      (oursMs / bareMs).toFixed(2),
      requests,
      (oursMs / gpus).toFixed(0),
      (memory / gpus).toFixed(1),
    ]);
  };

  try {
    await measure("preview, new", ["preview"]);
    await Promise.all([ours, bare].map(bringUp));
    await measure("preview, unchanged", ["preview"]);
    await measure("up, unchanged", UP);
    if (language === WITH_SDK) {
      await measure("refresh", ["refresh", "--yes", "--skip-preview"]);
      await measure("destroy", DESTROY, bringUp);
    }
    return rows;
  } finally {
    await Promise.all([ours.dispose(), bare.dispose()]);
  }
}

/** Every GPU has a request that outlasts its 3 s drain. */
async function busyDestroy(enginePath: string, gpus: number): Promise<Row> {
  const contender = await setUp(enginePath, "ours", { gpus, simulator: INSTANT });
  const { project, simulator } = contender;
  try {
    await bringUp(contender);
    for (const { workerId } of simulator.ledger()) simulator.beginRequest(workerId);
    const ms = await timed(() => project.run("pulumi", ...DESTROY, "--parallel", `${gpus}`));
    return [gpus, seconds(ms), simulator.received("GET /usage/inflight").length];
  } finally {
    await contender.dispose();
  }
}

export async function benchCommands(enginePath: string): Promise<void> {
  printTable(
    "Commands, with a 50 ms round trip",
    ["GPUs", "Program", "Command", "Ours", "Bare", "Ratio", "Our requests", "Our ms a GPU", "Our MiB a GPU"],
    [
      ...(await compare(enginePath, 1, "JavaScript", 5)),
      ...(await compare(enginePath, 1, "TypeScript", 5)),
      ...(await compare(enginePath, 1, "TypeScript, importing the SDK", 5)),
      ...(await compare(enginePath, 1, WITH_SDK, 5)),
      ...(await compare(enginePath, 10, WITH_SDK, 3)),
      ...(await compare(enginePath, 100, WITH_SDK, 3)),
    ],
  );
  printTable(
    "Destroy, with every GPU draining for 3 s",
    ["GPUs", "Time", "Drain requests"],
    [await busyDestroy(enginePath, 10), await busyDestroy(enginePath, 100)],
  );
}
