import { execFile, type ExecFileException } from "node:child_process";
import { promisify } from "node:util";
import { PendraError } from "../base/errors";
import { quote } from "../base/text";

const LARGEST_OUTPUT_BYTES = 256 * 2 ** 20;

/** The Pulumi CLI failed. With `--json`, it gives its reasons on standard output. */
export class PulumiError extends PendraError {
  constructor(
    message: string,
    readonly stdout: string = "",
  ) {
    super(message);
  }
}

/** The Pulumi CLI gave no answer in time. */
export class PulumiTimeout extends PulumiError {}

/** By default it is the `pulumi` on PATH, in the current folder, with no time limit. */
export interface CliOptions {
  executable?: string;
  cwd?: string;
  timeout?: number;
}

/** Runs the Pulumi CLI, with no shell, and returns what it printed. */
export async function runPulumi(
  args: string[],
  { executable, ...options }: CliOptions = {},
): Promise<string> {
  const command = `\`pulumi ${args.join(" ")}\``;
  try {
    const env = { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true" };
    const all = { ...options, env, maxBuffer: LARGEST_OUTPUT_BYTES, killSignal: "SIGKILL" as const };
    return (await promisify(execFile)(executable ?? "pulumi", [...args, "--non-interactive"], all)).stdout;
  } catch (error) {
    const { code, killed, stdout, stderr, message } = error as ExecFileException &
      Record<"stdout" | "stderr", string>;
    if (code === "ENOENT") throw new PulumiError("The pulumi command isn't on PATH.");
    if (killed && !code) throw new PulumiTimeout(`${command} gave no answer in time.`);
    throw new PulumiError(`${command} failed: ${quote(stderr || message)}.`, stdout);
  }
}
