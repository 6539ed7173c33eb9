import { createRequire } from "node:module";
import { join } from "node:path";
import type { Output } from "@pulumi/pulumi";
import { type Simulator, startSimulator } from "../provider/testing/simulator/server";
import { ROOT } from "../scripts/engine/install";
import { Project } from "../scripts/engine/project";
import { median, printTable, timed } from "./report";

type Sources = Record<string, (args?: object) => Promise<unknown> & Output<unknown>>;

/** An organisation with this many rentals, GPUs and requests in flight, and 100 times as many log rows. */
async function organisation(size: number): Promise<Simulator> {
  const simulator = await startSimulator({ boot: { phases: [], download: [] } });
  const repeated = <T>(items: T[]): T[] =>
    Array.from({ length: size }, (_, index) => items[index % items.length] as T);
  simulator.catalogue = repeated(simulator.catalogue);
  simulator.models = repeated(simulator.models);
  for (let index = 0; index < size; index++)
    simulator.rent({ gpuModelId: "gpu_l4_24", tierId: "uk_region", models: ["qwen3.5:4b"] });
  simulator.advance(size * 3_600_000);
  for (const { workerId } of simulator.ledger()) {
    simulator.beginRequest(workerId);
    simulator.logRequests(workerId, 100);
  }
  return simulator;
}

async function medianMs(work: () => Promise<unknown>): Promise<string> {
  const times = [];
  for (let round = 0; round < 3; round++) times.push(await timed(work));
  return median(times).toFixed(1);
}

async function timeSources(simulator: Simulator): Promise<Map<string, string[]>> {
  Object.assign(process.env, simulator.env);
  const built = createRequire(__filename)(ROOT) as Sources;
  const { id, workerId } = simulator.ledger()[0] ?? {};
  const args: Record<string, object> = {
    getOffers: { models: ["qwen3.5:4b"] },
    getRental: { id },
    getPlacement: { id },
    getUsageLogs: { limit: Infinity },
    getWorkerEvents: { limit: Infinity },
    getWorkerPower: { workerId, range: "30d" },
  };

  const results = new Map<string, string[]>();
  for (const [name, source] of Object.entries(built).filter(([name]) => /^get.*(?<!Output)$/.test(name))) {
    await source(args[name]);
    simulator.requests.length = 0;
    await source(args[name]);
    const urls = simulator.requests.map(({ url }) => new URL(url, simulator.baseUrl));
    const headers = { authorization: `Bearer ${simulator.env.PENDRA_API_KEY}` };
    results.set(name, [
      await medianMs(async () => {
        for (const url of urls) await (await fetch(url, { headers })).json();
      }),
      await medianMs(() => source(args[name])),
      await medianMs(() => new Promise((resolve) => built[`${name}Output`]?.(args[name]).apply(resolve))),
    ]);
  }
  return results;
}

async function timeCommands(enginePath: string, simulator: Simulator): Promise<Map<string, string[]>> {
  const project = new Project(enginePath, simulator.env);
  project.write("state.json", JSON.stringify({ version: 3, deployment: { manifest: {} } }));
  const results = new Map<string, string[]>();
  for (const line of ["--help", "orphans --state state.json", "report --state state.json", "doctor"]) {
    const args = [join(ROOT, "dist/cli/main.js"), ...line.split(" ")];
    results.set(line.replace(/ --state.*/, ""), [
      await medianMs(() => project.start(process.execPath, args).finished),
    ]);
  }
  project.dispose();
  return results;
}

async function timeImports(enginePath: string): Promise<string[][]> {
  const project = new Project(enginePath, {}).link();
  const rows = [];
  for (const [name, before] of [
    ["@pulumi/pulumi", "node:fs"],
    ["pulumi-pendra", "@pulumi/pulumi"],
    ["pulumi-pendra/lifecycle", "@pulumi/pulumi"],
  ]) {
    const script = `require("${before}"); const began = performance.now(); require("${name}"); console.log(\`\${performance.now() - began}\`)`;
    const times = [];
    for (let round = 0; round < 5; round++)
      times.push(Number((await project.run(process.execPath, "-e", script)).stdout));
    rows.push([`${name}`, median(times).toFixed(0)]);
  }
  project.dispose();
  return rows;
}

export async function benchLibrary(enginePath: string): Promise<void> {
  printTable("Imports, ours once the SDK is loaded", ["Module", "ms"], await timeImports(enginePath));

  const [small, large] = [await organisation(3), await organisation(1000)];
  const beside = (left: Map<string, string[]>, right: Map<string, string[]>): string[][] =>
    [...left].map(([name, cells]) => [name, ...cells, ...(right.get(name) ?? [])]);
  printTable(
    "Data sources, in ms",
    ["Data source", "Small: bare fetch", "Promise", "Output", "Large: bare fetch", "Promise", "Output"],
    beside(await timeSources(small), await timeSources(large)),
  );
  printTable(
    "The command, in ms",
    ["Command", "Small", "Large"],
    beside(await timeCommands(enginePath, small), await timeCommands(enginePath, large)),
  );
  await Promise.all([small.close(), large.close()]);
}
