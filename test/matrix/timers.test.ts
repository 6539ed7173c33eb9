import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/engine/install";
import { POST } from "../support/pendra";
import { loadFor } from "../support/scaling";
import { newStack, until } from "../support/stack";
import { git, linkCommand, runScriptOf, withTool } from "../support/workflows";

const SCRIPT = join(ROOT, "examples/systemd/pendra-scale.sh");
const fleet = (scale) => `new pendra.GpuFleet("chat", { ...GPU, scale: { ${scale} } });`;

async function production() {
  const { stack, simulator } = await newStack({ rentIntervalSeconds: 0 });
  await stack.run("pulumi", "stack", "init", "prod");
  await linkCommand(stack);
  const updates = async () =>
    JSON.parse((await stack.run("pulumi", "stack", "history", "--json")).stdout).length;
  return { stack, simulator, updates };
}

test("the scheduled workflow updates only when the size moves, and the drift check allows for that", async () => {
  const { stack, simulator, updates } = await production();
  const passes = async (workflow) => expect(await runScriptOf(workflow, stack)).toMatchObject({ code: 0 });
  stack.program(fleet("min: 1, max: 8, targetUtilisation: 0.5"));
  await passes("scale.yml");
  const [{ id, workerId }] = simulator.ledger();
  simulator.logRequests(workerId);
  await passes("scale.yml");
  expect(await updates()).toBe(1);

  loadFor(simulator, 2);
  await passes("drift-and-orphans.yml");
  await passes("scale.yml");
  expect(await updates()).toBe(2);
  expect(simulator.billing().length).toBeGreaterThan(1);

  simulator.stop(id);
  expect(await runScriptOf("drift-and-orphans.yml", stack)).toMatchObject({ code: 1 });
});

test("the timer's script deploys the branch's head and never an old checkout, and mends a run that was killed", async () => {
  const { stack, simulator, updates } = await production();
  // The real `npm ci` would remove the links to this checkout.
  stack.write("bin/npm", "#!/bin/sh\n");
  await stack.run("chmod", "+x", "bin/npm");
  stack.env.PATH = `${stack.folder}/bin:${stack.env.PATH}`;
  await git(stack, "init", "--bare", "origin.git");
  await git(stack, "init");
  await git(stack, "remote", "add", "origin", `file://${stack.folder}/origin.git`);
  // Each commit is pushed, and the checkout is then left with a program that must never run.
  const push = async (size) => {
    stack.program(fleet(`min: ${size}, max: ${size}`));
    await git(stack, "add", "index.js");
    await git(stack, "commit", "--message", `Have ${size}`);
    await git(stack, "push", "origin", "HEAD:refs/heads/main");
    stack.program(fleet("min: 5, max: 5"));
  };

  await push(1);
  await stack.run(SCRIPT);
  await stack.run(SCRIPT);
  expect(await updates()).toBe(1);
  const first = stack.billingIds();
  expect(first).toHaveLength(1);

  await push(2);
  simulator.inject({ on: POST, afterEffect: true, breaks: "silence" });
  const killed = stack.start(SCRIPT, []);
  await until(() => simulator.ledger().length === 2);
  killed.killAll();
  await push(1);
  await stack.run(SCRIPT);
  expect(stack.billingIds()).toEqual(first);

  await git(stack, "remote", "set-url", "origin", `file://${stack.folder}/gone.git`);
  expect((await stack.program(fleet("min: 5, max: 5")).start(SCRIPT, []).finished).code).not.toBe(0);
  stack.expectPosts(2);
});

test("the timer's script passes ShellCheck, and each workflow that deploys checks out the branch's head", async () => {
  const { stack } = await newStack();
  expect((await withTool(stack, "shellcheck").run("shellcheck", SCRIPT)).output).toBe("");
  for (const workflow of ["up.yml", "scale.yml"]) {
    expect(readFileSync(join(ROOT, "examples/github-actions", workflow), "utf8")).toMatch(
      /group: pulumi-prod[^]*actions\/checkout@\w+\n +with: \{ ref: main \}/,
    );
  }
});
