import { execFile } from "node:child_process";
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

/** Runs the Pulumi CLI, with no shell, and returns what it printed. */
export async function pulumi(...args: string[]): Promise<string> {
  try {
    const env = { ...process.env, PULUMI_SKIP_UPDATE_CHECK: "true" };
    return (
      await promisify(execFile)("pulumi", [...args, "--non-interactive"], {
        env,
        maxBuffer: LARGEST_OUTPUT_BYTES,
      })
    ).stdout;
  } catch (error) {
    const { code, stdout, stderr, message } = error as NodeJS.ErrnoException & {
      stdout?: string;
      stderr?: string;
    };
    throw new PulumiError(
      code === "ENOENT"
        ? "The pulumi command isn't on PATH."
        : `\`pulumi ${args.join(" ")}\` failed: ${quote(stderr || message)}.`,
      stdout,
    );
  }
}
