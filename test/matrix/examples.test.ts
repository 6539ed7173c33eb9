import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { SIMULATOR_KEY } from "../../provider/testing";
import { ROOT } from "../../scripts/engine/install";
import { CLI } from "../support/cli";
import { extremes } from "../support/ledger";
import { L4 } from "../support/pendra";
import { killInPost, newSimulator, newStack, servingStack, Stack, until } from "../support/stack";
import { git, linkCommand, runScriptOf, scriptsOf, withTool } from "../support/workflows";

async function example(name, options) {
  const simulator = await newSimulator(options);
  const stack = new Stack(simulator).link("@types", "tsx");
  cpSync(join(ROOT, "examples", name), stack.folder, { recursive: true });
  await stack.init();
  return { stack, simulator };
}

test("the demo runs the basic example, and ignores a real key and address", async () => {
  const simulator = await newSimulator();
  const { output } = await new Stack(simulator).run("npm", "--prefix", ROOT, "run", "demo");
  expect(output).toMatch(
    /downloading models[^]*workerId *: "wrk-[^]*Billing in the simulator: \w{8}-[^]*Billing in the simulator: nothing/,
  );
  expect(output.match(/Ready: /g)).toHaveLength(1);
  expect(output).not.toContain('{"');
  expect(simulator.requests).toEqual([]);
});

test("the scaling demo grows a fleet and shrinks it again, and ignores a real key and address", async () => {
  const simulator = await newSimulator();
  const { output } = await new Stack(simulator).run("npm", "--prefix", ROOT, "run", "demo", "--", "scale");
  const lines = [...output.matchAll(/^\d\d:\d\d +(#+) +(\d+) GPU/gm)];
  const sizes = lines.map(([, billing]) => billing.length);
  expect(sizes).toEqual(lines.map(([, , said]) => Number(said)));
  expect(Math.max(...sizes)).toBeGreaterThanOrEqual(Math.max(sizes[0], sizes.at(-1)) + 2);
  expect(output).toContain("nothing is billing");
  expect(simulator.requests).toEqual([]);
});

test("cheapest-model", async () => {
  const { stack } = await example("cheapest-model", {
    keys: { [SIMULATOR_KEY]: {}, pdr_sk_app: { permissions: [] } },
  });
  await stack.run("pulumi", "config", "set", "--secret", "appKey", "pdr_sk_app");
  await stack.run("pulumi", "up", "--yes");
  expect(stack.outputs()).toEqual({
    gpuLabel: "NVIDIA L40S 48GB",
    pricePerHourGbp: 1.6,
    answer: "A simulated answer.",
  });
  await stack.destroyAll();
});

test("uk-residency", async () => {
  const { stack, simulator } = await example("uk-residency");
  const abroad = simulator.rent({ ...L4, tierId: "global" });
  expect(await stack.passes("up")).toContain(`served in a weaker tier, by ${abroad}`);
  const [other, ours] = simulator.ledger();
  expect(stack.outputs()).toMatchObject({
    evidence: { rentalId: ours.id, placement: { operator: { domicile: "GB" } } },
    otherWorkersWithModel: [other.workerId],
  });
});

test("pinned-request is answered by its own GPU, and fails if another answers", async () => {
  const { stack, simulator } = await example("pinned-request", {
    keys: { [SIMULATOR_KEY]: {}, pdr_sk_app: { permissions: [] } },
  });
  simulator.rent({ ...L4, tierId: "global" });
  await stack.run("pulumi", "config", "set", "--secret", "appKey", "pdr_sk_app");
  await stack.passes("up");
  const [other, ours] = simulator.ledger();
  expect(stack.outputs()).toMatchObject({ answer: "A simulated answer.", workerId: ours.workerId });
  expect(simulator.usage.map(({ row }) => row.worker_id)).toEqual([ours.workerId]);

  simulator.reroutePinned = true;
  simulator.setWorkerStatus(ours.workerId, "unhealthy");
  expect(await stack.begin("up").finished).toMatchObject({
    code: expect.toSatisfy((code) => code !== 0),
    output: expect.stringContaining(`the reply names ${other.workerId}`),
  });
});

test("health-and-spend", async () => {
  const { stack, simulator } = await example("health-and-spend", { monthlyBudgetGbp: 200 });
  const id = simulator.rent({ ...L4, name: "old" });
  simulator.advance(3100);
  simulator.stop(id);
  await stack.passes("up");
  const [{ costGbp }] = simulator.ledger();
  expect(stack.outputs()).toEqual({
    unhealthy: ["old: offline"],
    outdated: [],
    outages: 1,
    monthToDateGbp: costGbp,
    budgetLeftGbp: 200 - costGbp,
  });
});

/** The shell blocks of a page of the manual. */
const commandsIn = (page) =>
  [...readFileSync(join(ROOT, "docs", page), "utf8").matchAll(/^```sh\n([^]*?)^```/gm)].map(
    ([, code]) => code,
  );

/** Asks for `client.model` again and again, and notes each model and status that it is answered with. */
function startClient(simulator, model) {
  const client = { model, answers: new Set() };
  const headers = { authorization: `Bearer ${SIMULATOR_KEY}` };
  const asking = (async () => {
    for (; client.model; await sleep(20)) {
      const { model } = client;
      const body = JSON.stringify({ model, messages: [] });
      const reply = await fetch(`${simulator.baseUrl}/chat/completions`, { method: "POST", headers, body });
      await reply.text();
      client.answers.add(`${model} ${reply.status}`);
    }
  })();
  client.stop = () => ((client.model = undefined), asking);
  return client;
}

test("a client gets no 404 while the rollout guide is followed, with at most 8 GPUs rented and 6 serving", async () => {
  const [OLD, NEW] = ["qwen3.5:4b", "qwen3.6:27b"];
  const { stack, simulator } = await example("fleet-rollout", { speed: 600, rentIntervalSeconds: 0 });
  stack.env.PULUMI_SKIP_CONFIRMATIONS = "true";
  const [deploy, tryCanary, serveBoth, dropOld] = commandsIn("rollouts.md").map(
    (commands) => () => stack.run("bash", "-ec", commands),
  );
  await deploy();
  const began = simulator.now();
  const client = startClient(simulator, OLD);

  await tryCanary();
  stack.expectPosts(7);
  const canary = simulator.ledger().at(-1);
  const tester = startClient(simulator, NEW);
  await tester.stop();
  expect([...tester.answers]).toEqual([`${NEW} 200`]);
  expect(simulator.usage.find(({ row }) => row.model === NEW).row.worker_id).toBe(canary.workerId);

  await serveBoth();
  stack.expectPosts(12);
  client.model = NEW;
  await dropOld();
  await client.stop();

  expect([...client.answers]).toEqual([`${OLD} 200`, `${NEW} 200`]);
  expect(extremes(simulator.ledger(), began)).toEqual({ mostRented: 8, fewestServing: 6 });
  expect(simulator.billing().map(({ models }) => models)).toEqual(Array(6).fill([NEW]));
  stack.expectPosts(18);
});

test("development-gpu ends after an idle hour, until a new session is asked for", async () => {
  const { stack, simulator } = await example("development-gpu");
  await stack.passes("up");
  simulator.advance(61 * 60_000);
  await stack.run(process.execPath, CLI, "reap", "--yes");
  stack.expectBilling(0);
  await stack.passes("up", "--config", "session=2");
  stack.expectBilling(1);
});

test("night-schedule has GPUs only in its waking hours", async () => {
  const { stack } = await example("night-schedule");
  await stack.passes("up", "--config", "awake=* * * * *");
  stack.expectBilling(2);
  await stack.passes("up", "--config", `awake=* ${(new Date().getUTCHours() + 12) % 24} * * *`);
  stack.expectBilling(0);
});

test("scaled-fleet grows with its load, and shrinks when that has passed", async () => {
  const { stack, simulator } = await example("scaled-fleet", { rentIntervalSeconds: 0 });
  await stack.passes("up");
  stack.expectBilling(1);
  const requests = Array.from({ length: 6 }, () => simulator.beginRequest(simulator.ledger()[0].workerId));
  await stack.passes("up");
  expect(stack.outputs().size).toBeGreaterThan(1);
  stack.expectBilling(stack.outputs().size);

  for (const finish of requests) finish();
  simulator.advance(2 * 3_600_000);
  await stack.passes("up");
  stack.expectBilling(1);
});

const job = (stack, script) =>
  stack.start(process.execPath, ["--import", "tsx", "index.ts", process.execPath, "-e", script]);

test.each([
  ["succeeds", "console.log('at ' + process.env.OPENAI_BASE_URL)", 0],
  ["fails", "console.log('at ' + process.env.OPENAI_BASE_URL); process.exit(3)", 1],
])("batch-job stops its GPU when the job %s", async (_, script, code) => {
  const { stack, simulator } = await example("batch-job");
  expect(await job(stack, script).finished).toMatchObject({
    code,
    output: expect.stringContaining(`at ${simulator.baseUrl}`),
  });
  expect(simulator.ledger()).toMatchObject([{ status: "stopped" }]);
});

test.each([
  ["Ctrl-C during the job", {}, /working/, (running) => running.interrupt()],
  [
    "SIGTERM during the boot",
    { stall: "download" },
    /downloading/,
    (running) => running.killAlone("SIGTERM"),
  ],
])("batch-job stops its GPU on %s", async (_, boot, shown, signal) => {
  const { stack, simulator } = await example("batch-job", { boot });
  await linkCommand(stack);
  const running = job(stack, "console.log('work' + 'ing'); setInterval(() => {}, 1000)");
  await until(() => shown.test(running.output));
  signal(running);
  expect((await running.finished).code).toBe(1);
  expect(simulator.ledger()).toMatchObject([{ status: "stopped" }]);
  expect(stack.state()).toEqual([]);
});

test("the orphan check counts another project's GPU as held", async () => {
  const { stack, simulator } = await servingStack();
  stack.write("Pulumi.yaml", "name: other-team\nruntime: nodejs\n");
  await stack.init();
  await linkCommand(stack);
  expect(await runScriptOf("drift-and-orphans.yml", stack, 1)).toMatchObject({
    code: 0,
    output: expect.stringContaining("No orphans. Live rentals: 1"),
  });
  const orphan = simulator.rent(L4);
  expect(await runScriptOf("drift-and-orphans.yml", stack, 1)).toMatchObject({
    code: 1,
    output: expect.stringContaining(orphan),
  });
});

test("both workflows tear down with the same script", () => {
  expect(scriptsOf("gpu-per-pull-request.yml").at(-1)).toBe(scriptsOf("leftover-teardown.yml").at(-1));
});

test("the teardown stops a lost rental, and removes the stack", async () => {
  const { stack } = await newStack();
  await linkCommand(stack);
  await killInPost(stack.gpu());
  expect(await runScriptOf("leftover-teardown.yml", stack, -1)).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([]);
  expect(JSON.parse((await stack.run("pulumi", "stack", "ls", "--json")).stdout)).toEqual([]);
});

test("when recover fails, the teardown still destroys, but fails and keeps the stack", async () => {
  const { stack, simulator } = await servingStack();
  await linkCommand(stack);
  const lost = await killInPost(stack.gpu("generation: 2"));
  // A key that can't read workers can't prove whose the lost rental is.
  simulator.keys[SIMULATOR_KEY] = { permissions: ["gpu_rental"] };
  expect(await runScriptOf("leftover-teardown.yml", stack, -1)).toMatchObject({ code: 1 });
  expect(stack.billingIds()).toEqual([lost]);
  expect(stack.pendingCreates()).toHaveLength(1);
});

test.each([
  ["carry on", 0, 1],
  ["tear down", 1, 0],
])("the recovery guide's commands to %s settle a lost rental", async (_, index, billing) => {
  const { stack } = await newStack();
  await linkCommand(stack);
  await killInPost(stack.gpu());
  await stack.run("bash", "-ec", commandsIn("recovery.md")[index]);
  stack.expectPosts(1);
  stack.expectBilling(billing);
});

test("the ledger's workflow starts its branch, and then adds to it", async () => {
  const { stack, simulator } = await newStack();
  await linkCommand(stack);
  await git(stack, "init", "--bare", "origin.git");
  await git(stack, "init");
  await git(stack, "commit", "--allow-empty", "--message", "Start");
  await git(stack, "remote", "add", "origin", `file://${stack.folder}/origin.git`);
  for (const night of [1, 2]) {
    const id = simulator.rent(L4);
    expect(await runScriptOf("ledger.yml", stack)).toMatchObject({ code: 0 });
    await git(stack, "worktree", "remove", "books");
    const { stdout } = await git(stack, "-C", "origin.git", "show", "gpu-ledger:gpu-ledger.jsonl");
    expect(stdout.match(/"kind":"rental"/g)).toHaveLength(night);
    simulator.forget(id);
  }
});

test("the GitHub workflows pass actionlint", async () => {
  const stack = withTool(new Stack(await newSimulator()), "actionlint");
  const workflows = readdirSync(join(ROOT, "examples/github-actions")).map((file) =>
    join(ROOT, "examples/github-actions", file),
  );
  expect(workflows).toHaveLength(8);
  expect((await stack.run("actionlint", ...workflows)).output).toBe("");
});
