// Rents a GPU, runs a command against it, and stops the GPU on success, on an error and on a signal:
//   npx tsx index.ts python job.py
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { LocalWorkspace, type Stack } from "@pulumi/pulumi/automation";
import * as pendra from "pulumi-pendra";

// The provider is loaded from workDir, so pulumi-pendra must resolve from there.
const location = { stackName: process.env.JOB_STACK ?? "dev", workDir: __dirname };
const onOutput = (text: string): boolean => process.stdout.write(text);

async function program(): Promise<Record<string, unknown>> {
  const gpu = new pendra.RentedGpu("job", {
    tierId: "uk_region",
    models: ["qwen3.5:4b"],
    maxPricePerHourGbp: 2,
    drainSeconds: 0,
  });
  return { inferenceUrl: gpu.inferenceUrl };
}

/** An interrupted `up` waits for a boot to end. Stopping the rental ends it at once. */
async function stopNow(stack: Stack): Promise<void> {
  const { resources = [] } = (await stack.exportStack()).deployment as {
    resources?: { type: string; id: string }[];
  };
  const ids = resources.filter(({ type }) => type.endsWith("pendra:RentedGpu")).map(({ id }) => id);
  if (ids.length > 0)
    execFileSync("npx", ["--no", "--", "pulumi-pendra", "stop", "--yes", ...ids], {
      cwd: location.workDir,
      stdio: "inherit",
    });
}

async function main([command, ...args]: string[]): Promise<void> {
  if (!command) throw new Error("Give the command to run.");
  const stack = await LocalWorkspace.createOrSelectStack(
    { stackName: location.stackName, projectName: "batch-job", program },
    location,
  );

  const interruption = new AbortController();
  const { signal } = interruption;
  signal.onabort = () => void stopNow(stack).catch(console.error);
  process.on("SIGINT", () => interruption.abort()).on("SIGTERM", () => interruption.abort());

  try {
    const { outputs } = await stack.up({ onOutput, signal });
    const env = {
      ...process.env,
      OPENAI_BASE_URL: outputs.inferenceUrl?.value as string,
      PENDRA_API_KEY: undefined,
    };
    const [code] = await once(spawn(command, args, { env, signal, stdio: "inherit" }), "exit");
    if (code !== 0) throw new Error(`${command} failed.`);
  } finally {
    // Opened without the program, since older engines refuse to destroy a stack that has an inline one.
    await (await LocalWorkspace.selectStack(location)).destroy({ onOutput });
  }
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
