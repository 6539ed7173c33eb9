import { join } from "node:path";
import { dynamicType } from "../provider/component/names";
import { type Simulator, startSimulator } from "../provider/testing/simulator/server";
import { ROOT } from "../scripts/engine/install";
import { Project } from "../scripts/engine/project";
import { printTable, seconds } from "./report";

type Row = (string | number)[];

const INPUTS = { gpuModelId: "gpu_l4_24", tierId: "uk_region", models: ["qwen3.5:4b"], expireAfter: "30d" };
const MANIFEST = { time: "2026-01-01T00:00:00Z", magic: "", version: "" };
/** The command's own peak, without that of the Pulumi processes that it starts. */
const REPORT_MEMORY =
  'process.on("exit", () => console.error(`peak KiB ${process.resourceUsage().maxRSS}`));';

function rentFor(simulator: Simulator, stack: string, count: number): { urn: string }[] {
  return Array.from({ length: count }, (_, index) => {
    const claim = simulator.records.length.toString(16).padStart(8, "0");
    const workerName = `test-${stack}-gpu-${index}-${claim}`;
    return {
      urn: `urn:pulumi:${stack}::test::${dynamicType("rental")}::gpu-${index}`,
      type: dynamicType("rental"),
      custom: true,
      id: simulator.rent({ ...INPUTS, name: workerName }),
      inputs: INPUTS,
      outputs: { ...INPUTS, formatVersion: 2, __pendra: { claim, workerName } },
    };
  });
}

/** Each rental has ten requests in the log, and the preview replaces every GPU of the first stack. */
async function measure(enginePath: string, stacks: number, each: number, lines: string[]): Promise<Row[]> {
  const simulator = await startSimulator({ boot: { phases: [], download: [] } });
  const project = new Project(enginePath, simulator.env);
  try {
    await project.init();
    for (let index = 0; index < stacks; index++) {
      const stack = index === 0 ? "dev" : `s${index}`;
      const resources = rentFor(simulator, stack, each);
      const latest = { manifest: MANIFEST, resources };
      // Written straight into the backend, since an import would take a second for each stack.
      const checkpoint = { stack: `organization/test/${stack}`, latest };
      project.write(
        `.pulumi/backend/.pulumi/stacks/test/${stack}.json`,
        JSON.stringify({ version: 3, checkpoint }),
      );
      if (index > 0) continue;
      const newState = { type: dynamicType("rental"), inputs: { ...INPUTS, tierId: "global" } };
      const steps = resources.map((oldState) => ({ op: "replace", urn: oldState.urn, oldState, newState }));
      project.write("preview.json", JSON.stringify({ steps, changeSummary: { replace: each } }));
    }
    for (const { workerId } of simulator.ledger()) simulator.logRequests(workerId, 10);
    project.write("memory.js", REPORT_MEMORY);

    const rows: Row[] = [];
    for (const line of lines) {
      simulator.requests.length = 0;
      const began = performance.now();
      const args = ["--require", "./memory.js", join(ROOT, "dist/cli/main.js"), ...line.split(" ")];
      const { output } = await project.run(process.execPath, ...args);
      const mib = Number(/peak KiB (\d+)/.exec(output)?.[1]) / 1024;
      rows.push([
        stacks,
        stacks * each,
        line,
        seconds(performance.now() - began),
        mib.toFixed(0),
        simulator.requests.length,
      ]);
    }
    return rows;
  } finally {
    project.dispose();
    await simulator.close();
  }
}

export async function benchAccounts(enginePath: string): Promise<void> {
  const ledger = "report --ledger gpus.jsonl";
  const reads = ["status", "metrics", "cost preview.json", "orphans", "reap --yes", "doctor"];
  const lines = [...reads, "report --require operator.domicile=GB", ledger, ledger, "stop --yes gpu-3"];
  const everyStack = ["status --all", "metrics --all", "status", `${ledger} --all`];
  printTable(
    "Commands that account for GPUs, run once each. The ledger's second run finds its file, and status looks in the other stacks.",
    ["Stacks", "Rentals", "Command", "Time", "Peak MiB", "Requests"],
    [
      ...(await measure(enginePath, 1, 10, lines)),
      ...(await measure(enginePath, 1, 1000, lines)),
      ...(await measure(enginePath, 100, 10, everyStack)),
    ],
  );
}
