import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, CLI, cliJson } from "../support/cli";
import { POST } from "../support/pendra";
import { newSimulator, newStack, RENTAL, servingStack, Stack, until, urnOf } from "../support/stack";

const enter = (stack, project) =>
  stack.write("Pulumi.yaml", `name: ${project}\nruntime: { name: nodejs, options: { typescript: false } }\n`);

test("--all reads another project's stack, and the ledger outlives it", async () => {
  const { stack, simulator, id } = await servingStack('expireAfter: "1h"');
  enter(stack, "other-team");
  await stack.init();
  expect(await cliJson(stack, "orphans")).toMatchObject({
    code: 1,
    json: { orphans: [{ likelyOwner: "test-dev-gpu" }] },
  });
  expect(await cliJson(stack, "status", "--all")).toMatchObject({
    code: 0,
    json: { gpus: [{ stack: "test/dev", resource: "gpu", health: "healthy" }] },
  });

  simulator.advance(3_600_000);
  expect(await cliJson(stack, "reap", "--all", "--yes")).toMatchObject({
    code: 0,
    json: { expired: [{ id, stopped: true }] },
  });
  enter(stack, "test");
  await stack.run("pulumi", "stack", "select", "dev");
  await stack.destroyAll();
  const month = new Date(simulator.now()).toISOString().slice(0, 7);
  const report = ["report", "--all", "--ledger", "books/gpus.jsonl", "--month", month];
  const first = await cliJson(stack, ...report);
  expect(first.json.byStack).toEqual([{ stack: "test/dev", costGbp: first.json.monthToDateGbp }]);
  const written = readFileSync(join(stack.folder, "books/gpus.jsonl"), "utf8");

  await stack.run("pulumi", "stack", "rm", "dev", "--yes");
  expect(await cliJson(stack, ...report)).toEqual(first);
  stack.write("books/gpus.jsonl", `${written}{"torn`);
  expect(await cli(stack, report)).toMatchObject({
    code: 1,
    output: expect.stringContaining("Line 3 of books/gpus.jsonl is damaged"),
  });
  expect(readFileSync(join(stack.folder, "books/gpus.jsonl"), "utf8")).toBe(`${written}{"torn`);
});

test("recover --all settles this project's stacks, and names another's", async () => {
  const { stack, simulator } = await newStack();
  simulator.inject({ on: POST, afterEffect: true, breaks: "silence" });
  const running = stack.gpu().begin("up");
  await until(() => simulator.billing().length === 1);
  running.killAll();
  await running.finished;
  await stack.unlock();

  enter(stack, "other-team");
  expect(await cli(stack, ["recover", "--all", "--yes"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/test\/dev: .*in its project's folder/),
  });
  expect(simulator.billing()).toHaveLength(1);
  enter(stack, "test");
  expect(await cliJson(stack, "recover", "--all", "--yes")).toMatchObject({
    code: 0,
    json: [{ stopped: true, cleared: true }],
  });
  expect(simulator.billing()).toEqual([]);
});

test("processes that write one ledger at once lose nothing, and nor does a kill", async () => {
  const folder = new Stack(await newSimulator());
  // Each writer's state has rentals that the others can't know of.
  const keys = ["a", "b", "c"];
  for (const key of keys) {
    const resources = Array.from({ length: 50 }, (_, index) => ({
      urn: urnOf("gpu"),
      type: RENTAL,
      id: key + index,
    }));
    folder.write(`${key}.json`, JSON.stringify({ version: 3, deployment: { resources } }));
  }
  const start = (key, ...node) =>
    folder.start(process.execPath, [
      ...node,
      CLI,
      "report",
      "--state",
      `${key}.json`,
      "--ledger",
      "gpus.jsonl",
    ]).finished;
  const text = () => readFileSync(join(folder.folder, "gpus.jsonl"), "utf8");

  expect(await Promise.all(keys.slice(0, 2).map((key) => start(key)))).toMatchObject([
    { code: 0 },
    { code: 0 },
  ]);
  const before = text();
  expect(before.match(/"kind":"rental"/g)).toHaveLength(100);

  // It dies with the new content written, and not yet in place.
  folder.write("kill.js", 'require("node:fs").renameSync = () => process.kill(process.pid, "SIGKILL");');
  expect((await start(keys[2], "--require", "./kill.js")).code).not.toBe(0);
  expect(text()).toBe(before);
});
