import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { CliOptions } from "./cli";

const PROJECT_FILES = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

/**
 * Which `pulumi` started this provider, and in which folder. A provider is told neither. It runs in the program's
 * folder, where a backend such as `file://.` is another one, and a job under cron may have no `pulumi` on PATH.
 */
export function locateEngine(): CliOptions {
  try {
    for (let pid = process.ppid; ; pid = parentOf(pid)) {
      const executable = readlinkSync(`/proc/${pid}/exe`);
      if (basename(executable) === "pulumi") return { executable, cwd: readlinkSync(`/proc/${pid}/cwd`) };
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
