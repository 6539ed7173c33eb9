import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { cli, cliJson } from "../support/cli";
import { DELETE, L4, POST, RENTAL_ONLY } from "../support/pendra";
import { killInPost, newStack, servingStack, until, urnOf } from "../support/stack";

test.each([
  ["with the same name", {}, "passes"],
  ["while our key can't read workers", RENTAL_ONLY, "fails"],
])("a twin that is rented during a lost POST, %s, outlives destroy", async (_, options, destroy) => {
  const { stack, simulator } = await newStack(options);
  simulator.inject({ on: POST, status: 504 });
  simulator.onRequest = ({ route }) => route === POST && simulator.rent({ ...L4, name: "chat" });
  expect(await stack.gpu(`name: "chat"`).fails("up")).toContain("A GPU may be billing");
  await stack[destroy]("destroy");
  expect(simulator.ledger()).toMatchObject([{ name: "chat", status: "running" }]);
});

test("a rental whose reply was lost, with only the CLI killed, can be adopted and keeps serving", async () => {
  const { stack, simulator } = await newStack({ ...RENTAL_ONLY, rentIntervalSeconds: 3, listLagMs: 2000 });
  simulator.inject({ on: POST, afterEffect: true, breaks: "reset" });
  const up = stack.gpu().begin("up");
  await until(() => /looking for a rental/.test(up.output));
  up.killAlone();
  await until(() => !up.hasSurvivingProvider);
  await stack.unlock();

  const [{ id }] = simulator.ledger();
  expect(await stack.fails("up")).toMatch(new RegExp(`match the request: ${id}.*adoptId`));
  await stack.gpu(`adoptId: "${id}"`).passes("up");
  expect(simulator.received(DELETE)).toEqual([]);
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test("an onError hook that retries a create rents no second GPU", async () => {
  const { stack, simulator } = await newStack({
    rentIntervalSeconds: 0.5,
    listLagMs: 2500,
    boot: { stall: "boot" },
  });
  simulator.inject({ on: POST, afterEffect: true, status: 504 });
  simulator.onRequest = () =>
    simulator.now() - simulator.ledger()[0]?.createdAt > 2500 && simulator.release();
  const output = await stack
    .gpu("", `hooks: { onError: [new (sdk().ErrorHook)("retry", () => true)] }`)
    .fails("up");
  expect(output).toContain("retrying create");
  // The engine retries with an update, which can't give the entry its rental's id. So the next up does.
  await stack.passes("up");
  stack.expectPosts(1);
  stack.expectBilling(1);
  await stack.destroyAll();
});

test("a hook that retries for ever leaves the unanswered POST in a state that the next up settles", async () => {
  const { stack, simulator } = await newStack(structuredClone(RENTAL_ONLY));
  simulator.inject({ on: POST, afterEffect: true, status: 504 });
  stack.gpu("", `hooks: { onError: [new (sdk().ErrorHook)("retry", () => true)] }`);
  expect(await stack.fails("up")).toContain("A GPU may be billing");
  simulator.keys[stack.env.PENDRA_API_KEY] = {};
  await stack.passes("up");
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test.each(["up", "destroy"])(
  "an unanswered POST stays in the state, and the next %s settles it",
  async (command) => {
    const { stack, simulator } = await newStack({ listLagMs: 600_000, boot: { stall: "boot" } });
    simulator.inject({ on: POST, afterEffect: true, status: 504 });
    expect(await stack.gpu().fails("up")).toContain("The stack's state keeps the request");
    simulator.listLagMs = 0;
    simulator.release();
    await stack.passes(command);
    stack.expectPosts(1);
    stack.expectBilling(command === "up" ? 1 : 0);
    expect(stack.state().filter(({ id }) => id?.startsWith("unanswered"))).toEqual([]);
  },
);

test.each([
  ["reverted", (stack) => stack.gpu(), 1],
  ["changed again", (stack) => stack.gpu(`models: ["qwen3.6:27b"]`), 1],
  ["renamed", (stack) => stack.program(`new pendra.RentedGpu("other", GPU);`), 1],
  ["removed", (stack) => stack.program(""), 0],
])(
  "a rental lost during a replacement is stopped by a plain up of the program %s",
  async (_, edit, count) => {
    const { stack } = await servingStack();
    const lost = await killInPost(stack.gpu("generation: 2"));
    expect(await edit(stack).passes("up")).toContain(`Stopped rental ${lost}`);
    stack.expectBilling(count);
  },
);

test("SIGTERM to every process during the POST is put off until the rental is recorded or stopped", async () => {
  const { stack, simulator } = await newStack({ latencyMs: 1000 });
  const up = stack.gpu().begin("up");
  await until(() => simulator.ledger().length === 1);
  up.signalAll("SIGTERM");
  await up.finished;
  await until(() => !up.hasSurvivingProvider);
  expect(stack.rentalIds()).toEqual(stack.billingIds());
});

test("recover asks first, stops what was lost, clears its pending create alone, and then has nothing to do", async () => {
  const { stack, simulator } = await newStack();
  const theirs = simulator.rent({ ...L4, name: "test-dev-gpu" });
  const hanging = "exports.handler = () => ({ create: () => new Promise(() => {}) })";
  stack.program(`
    new pulumi.CustomResource("pulumi-nodejs:dynamic:Resource", "foreign", { __provider: ${JSON.stringify(hanging)} });
    new pendra.RentedGpu("gpu", GPU);`);
  const lost = await killInPost(stack);

  expect(await cli(stack, ["recover"], "n\n")).toMatchObject({
    code: 1,
    output: expect.stringContaining(`rental ${lost}`),
  });
  expect(stack.billingIds()).toHaveLength(2);
  expect((await cli(stack, ["recover", "--yes"])).code).toBe(0);
  expect(stack.deployment().pending_operations.map(({ resource }) => resource.urn)).toEqual([
    expect.stringMatching(/::foreign$/),
  ]);
  expect(await cli(stack, ["recover"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Nothing to recover"),
  });
  expect(stack.billingIds()).toEqual([theirs]);
});

test("while an up looks for a lost reply, orphans shows the rental as being created, and recover refuses", async () => {
  const { stack, simulator } = await newStack({ boot: { stall: "boot" } });
  simulator.inject({ on: POST, afterEffect: true, status: 504 });
  const up = stack.gpu().begin("up");
  await until(() => /to see whose it is/.test(up.output));

  const [{ id }] = simulator.ledger();
  expect(await cliJson(stack, "orphans")).toMatchObject({
    code: 0,
    json: { orphans: [], beingCreated: [{ id }] },
  });
  expect(await cli(stack, ["recover", "--yes"])).toMatchObject({
    code: 2,
    output: expect.stringContaining("couldn't be locked"),
  });
  simulator.release();
  expect((await up.finished).code).toBe(0);
  stack.expectBilling(1);
});

test("a rental that was taken back and then left the state on purpose is never touched", async () => {
  const { stack, simulator } = await newStack();
  const id = await killInPost(stack.gpu());
  await sleep(1000);
  await stack.passes("up");
  expect((await cliJson(stack, "doctor")).json).toContainEqual(
    expect.objectContaining({ check: "claims", result: "ok" }),
  );
  simulator.records[0].name = simulator.records[0].name.slice(0, -1);
  expect((await cliJson(stack, "doctor")).json).toContainEqual(
    expect.objectContaining({ check: "claims", result: "fail" }),
  );
  simulator.records[0].name = stack.outputs().workerName;
  await stack.run("pulumi", "state", "delete", "--yes", "--target-dependents", urnOf("gpu"));

  expect(await stack.passes("up")).toMatch(new RegExp(`${id}, .* runs outside the state`));
  expect(stack.outputs().id).not.toBe(id);
  expect(await cli(stack, ["recover", "--yes"])).toMatchObject({
    code: 1,
    output: expect.stringMatching(`${id}, .* runs outside the state`),
  });
  expect(stack.pendingCreates()).toHaveLength(1);
  await stack.passes("destroy");
  expect(stack.billingIds()).toEqual([id]);
});

test("recover settles a stack that has already been destroyed", async () => {
  const { stack } = await newStack();
  await killInPost(stack.gpu());
  await stack.passes("destroy");
  expect(stack.billingIds()).toHaveLength(1);
  expect((await cli(stack, ["recover", "--yes"])).code).toBe(0);
  expect(stack.billingIds()).toEqual([]);
  expect(stack.pendingCreates()).toEqual([]);
});

test("recover --all leaves a lost rental that another stack has adopted", async () => {
  const { stack } = await newStack();
  const lost = await killInPost(stack.gpu());
  await stack.run("pulumi", "stack", "init", "prod");
  await stack.gpu(`adoptId: "${lost}"`).passes("up");
  expect((await cli(stack, ["recover", "--all", "--yes"])).code).toBe(0);
  expect(stack.billingIds()).toEqual([lost]);
  expect(stack.pendingCreates()).toEqual([]);
});
