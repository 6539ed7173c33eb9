// Runs examples/basic through the real Pulumi engine, against the simulator.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startSimulator } from "../provider/testing/simulator/server";
import { isolatedEnvironment } from "./engine/environment";
import { ensureEngine, ROOT } from "./engine/install";

async function main(): Promise<void> {
  const path = await ensureEngine();
  const scratch = mkdtempSync(join(tmpdir(), "pendra-demo-"));
  const simulator = await startSimulator({ speed: 40 });
  const env = { ...isolatedEnvironment(path, scratch), ...simulator.env };
  // A stack of its own, so that no stack config of the user's, and no real key in it, is read.
  const stack = `demo-${process.pid}`;

  const pulumi = async (args: string[], stdout: "inherit" | "ignore" = "inherit"): Promise<void> => {
    if (stdout === "inherit") console.log(`\n$ pulumi ${args.join(" ")}`);
    const [code] = await once(
      spawn("pulumi", args, { cwd: ROOT, env, stdio: ["ignore", stdout, "inherit"] }),
      "exit",
    );
    if (code !== 0) throw new Error(`pulumi ${args[0]} failed.`);
  };
  const showBilling = (): void => {
    const billing = simulator.billing().map(({ id, gpuModelId }) => `${id} (${gpuModelId})`);
    console.log(`Billing in the simulator: ${billing.join(", ") || "nothing"}`);
  };

  try {
    console.log("This runs against a simulator of Pendra, at 40 times real speed. It costs nothing.");
    await pulumi(["stack", "init", stack], "ignore");
    await pulumi(["up", "--yes", "--skip-preview"]);
    showBilling();
    await pulumi(["destroy", "--yes", "--skip-preview"]);
    showBilling();
    if (simulator.ledger().length !== 1 || simulator.billing().length > 0)
      throw new Error("The ledger isn't as it should be.");
  } finally {
    await simulator.close();
    rmSync(scratch, { recursive: true, force: true });
    rmSync(join(ROOT, `Pulumi.${stack}.yaml`), { force: true });
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
