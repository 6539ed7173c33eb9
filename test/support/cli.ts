import { join } from "node:path";
import { ROOT } from "../../scripts/engine/install";

export const CLI = join(ROOT, "dist/cli/main.js");

/** Runs the built command in a project. */
export function cli(project, args, input) {
  return project.start(process.execPath, [CLI, ...args], input).finished;
}

export async function cliJson(project, ...args) {
  const { code, stdout } = await cli(project, [...args, "--json"]);
  return { code, json: JSON.parse(stdout) };
}
