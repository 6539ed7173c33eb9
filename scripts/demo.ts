// Runs examples/basic, or with the argument `yaml` examples/yaml, through the real Pulumi engine, against the simulator.
// The argument `scale` runs a scaled fleet instead.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { startSimulator } from "../provider/testing/simulator/server";
import { printOnce } from "./demo-output";
import { scaleDemo } from "./demo-scale";
import { isolatedEnvironment } from "./engine/environment";
import { ensureEngine, hasYamlHost, ROOT } from "./engine/install";

/** A copy of the example, with this checkout where npm would have installed the package. */
function yamlProject(scratch: string): string {
  const folder = join(scratch, "yaml");
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  cpSync(join(ROOT, "examples/yaml/Pulumi.yaml"), join(folder, "Pulumi.yaml"));
  symlinkSync(ROOT, join(folder, "node_modules/pulumi-pendra"));
  return folder;
}

async function main(language: string | undefined): Promise<void> {
  if (language === "scale") return scaleDemo(await ensureEngine());
  if (language !== undefined && language !== "yaml")
    throw new Error(
      `There is no ${language} demo. Run \`npm run demo\`, alone or with \`-- yaml\` or \`-- scale\`.`,
    );
  const path = await ensureEngine();
  if (language && !hasYamlHost(path)) {
    throw new Error(
      "This Pulumi has no YAML language host. Install a current Pulumi, which includes one, from " +
        "https://www.pulumi.com/docs/install/, and run this again with it on PATH.",
    );
  }
  const scratch = mkdtempSync(join(tmpdir(), "pendra-demo-"));
  const cwd = language ? yamlProject(scratch) : ROOT;
  const simulator = await startSimulator({ speed: 40 });
  const env = { ...isolatedEnvironment(path, scratch), ...simulator.env };
  // A stack of its own, so that no stack config of the user's, and no real key in it, is read.
  const stack = `demo-${process.pid}`;

  const pulumi = async (args: string[], isShown: boolean = true): Promise<void> => {
    if (isShown) console.log(`\n$ pulumi ${args.join(" ")}`);
    const child = spawn("pulumi", args, { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
    const [[code], diagnostics] = await Promise.all([
      once(child, "close"),
      isShown ? printOnce(child.stdout) : text(child.stdout),
    ]);
    if (code !== 0) throw new Error(`${diagnostics}\npulumi ${args[0]} failed.`);
  };
  const showBilling = (): void => {
    const billing = simulator.billing().map(({ id, gpuModelId }) => `${id} (${gpuModelId})`);
    console.log(`Billing in the simulator: ${billing.join(", ") || "nothing"}`);
  };

  try {
    console.log("This runs against a simulator of Pendra, at 40 times real speed. It costs nothing.");
    await pulumi(["stack", "init", stack], false);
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

main(process.argv[2]?.toLowerCase()).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
