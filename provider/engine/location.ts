import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CliOptions } from "./cli";

const PROJECT_FILES = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

/**
 * Which `pulumi` started this provider, in which folder, and with which arguments. A provider is told none of that. It
 * runs in the program's folder, where a backend such as `file://.` is another one, and cron may have no `pulumi` on PATH.
 */
export function locateEngine(): CliOptions & { args?: string[] } {
  try {
    for (let pid = process.ppid; ; pid = parentOf(pid)) {
      const executable = readlinkSync(`/proc/${pid}/exe`);
      if (basename(executable) !== "pulumi") continue;
      const args = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
      return { executable, cwd: readlinkSync(`/proc/${pid}/cwd`), args };
    }
  } catch {
    // Only Linux has /proc.
    return { cwd: projectFolder(process.cwd()) };
  }
}

const parentOf = (pid: number): number =>
  Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);

function projectFolder(folder: string): string | undefined {
  if (PROJECT_FILES.some((file) => existsSync(join(folder, file)))) return folder;
  return dirname(folder) === folder ? undefined : projectFolder(dirname(folder));
}
