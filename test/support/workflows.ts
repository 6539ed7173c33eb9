import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { installFromConda, ROOT, TOOLS } from "../../scripts/engine/install";
import { CLI } from "./cli";

/** Makes `npx pulumi-pendra` work in a project. */
export async function linkCommand(stack) {
  stack.write("node_modules/.bin/pulumi-pendra", `#!/bin/sh\nexec node ${JSON.stringify(CLI)} "$@"\n`);
  await stack.run("chmod", "+x", "node_modules/.bin/pulumi-pendra");
}

export function withTool(stack, name) {
  const tool = join(TOOLS, name);
  if (!existsSync(join(tool, "bin", name))) installFromConda(name, tool);
  stack.env.PATH = `${join(tool, "bin")}:${stack.env.PATH}`;
  return stack;
}

/** A workflow's scripts of several lines. */
export function scriptsOf(workflow) {
  const text = readFileSync(join(ROOT, "examples/github-actions", workflow), "utf8");
  return [...text.matchAll(/run: \|\n((?: {10}.*\n)+)/g)].map(([, script]) => script);
}

/** Runs one of those, by default the first, as GitHub's bash would. */
export function runScriptOf(workflow, stack, index = 0) {
  const script = scriptsOf(workflow).at(index);
  return withTool(stack, "jq").start("bash", ["-eo", "pipefail", "-c", script]).finished;
}

export const git = (stack, ...args) =>
  stack.run("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", ...args);
