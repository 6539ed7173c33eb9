import { join } from "node:path";
import { RENTAL_TYPE } from "./entry-types";
import { ROOT } from "../../scripts/engine/install";
import { L4 } from "./pendra";

export const CLI = join(ROOT, "dist/cli/main.js");

/** Runs the built command in a project. */
export function cli(project, args, input) {
  return project.start(process.execPath, [CLI, ...args], input).finished;
}

export async function cliJson(project, ...args) {
  const { code, stdout } = await cli(project, [...args, "--json"]);
  return { code, json: JSON.parse(stdout) };
}

/** Runs a line of the shell in which `$CLI` is the built command. */
export function shell(project, line) {
  project.env.CLI = CLI;
  return project.start("bash", ["-o", "pipefail", "-c", line]).finished;
}

/** Writes a stack straight into the project's backend, with a GPU of each name. Returns their rentals' ids. */
export function seedStack(project, stack, names, args = {}) {
  const { simulator } = project;
  const inputs = { ...L4, ...args };
  const resources = names.map((name) => {
    const claim = simulator.records.length.toString(16).padStart(8, "0");
    const workerName = `test-${stack}-${name}-${claim}`;
    return {
      urn: `urn:pulumi:${stack}::test::${RENTAL_TYPE}::${name}`,
      type: RENTAL_TYPE,
      custom: true,
      id: simulator.rent({ ...inputs, name: workerName }),
      inputs,
      outputs: { ...inputs, formatVersion: 2, __pendra: { claim, workerName } },
    };
  });
  const latest = { manifest: { time: "2026-01-01T00:00:00Z", magic: "", version: "" }, resources };
  const checkpoint = { stack: `organization/test/${stack}`, latest };
  project.write(stateFileOf(stack), JSON.stringify({ version: 3, checkpoint }));
  project.write(`${stack}.json`, JSON.stringify({ version: 3, deployment: latest }));
  return resources.map(({ id }) => id);
}

export const stateFileOf = (stack) => `.pulumi/backend/.pulumi/stacks/test/${stack}.json`;
