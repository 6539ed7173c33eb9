import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { POST } from "../support/pendra";
import { newStack, READINESS, RENTAL, servingStack, until, urnOf } from "../support/stack";

const WITH_TIMEOUT = `({ props, opts }) => ({ props, opts: { ...opts, customTimeouts: { create: "1s" } } })`;

test("a GPU under a component that has deletedWith is refused, and one that inherits retainOnDelete is warned of", async () => {
  const { stack, simulator } = await newStack();
  const under = (opts) =>
    stack.program(`new pendra.RentedGpu("gpu", GPU, { parent: group("holder", { ${opts} }) });`);
  expect(await under(`deletedWith: new Marker("cluster", {})`).fails("up")).toContain(
    "has the deletedWith option",
  );
  expect(await under("retainOnDelete: true").passes("preview")).toContain(
    "retainOnDelete leaves this GPU billing",
  );
  expect(simulator.ledger()).toEqual([]);
});

test.each([
  [
    "the stack's",
    `new pendra.RentedGpu("gpu", GPU); sdk().runtime.registerResourceTransform(${WITH_TIMEOUT});`,
  ],
  [
    "a parent's",
    `new pendra.RentedGpu("gpu", GPU, { parent: group("holder", { transforms: [${WITH_TIMEOUT}] }) });`,
  ],
  [
    "an older kind of",
    `sdk().runtime.registerStackTransformation(${WITH_TIMEOUT}); new pendra.RentedGpu("gpu", GPU);`,
  ],
])("customTimeouts.create holds when %s transform sets it", async (_, program) => {
  const { stack } = await newStack({ boot: { stall: "boot" } });
  expect(await stack.program(program).fails("up")).toContain("customTimeouts.create (1 s) ran out");
  stack.expectBilling(0);
});

test("a dependency that a transform adds holds the stack up only until the turn lapses", async () => {
  const { stack, simulator } = await newStack();
  await stack
    .program(
      `const transforms = [({ props, opts }) => ({ props, opts: { ...opts, dependsOn: [second] } })];
      new pendra.RentedGpu("first", GPU, { transforms });
      const second = new pendra.RentedGpu("second", GPU);`,
    )
    .passes("up");
  expect(simulator.billing().map(({ name }) => name.split("-")[2])).toEqual(["second", "first"]);
});

test("a turn doesn't lapse while the provider is at work on its GPU", async () => {
  // By the program's interval a turn lapses after 15 s, and by the provider's the second GPU is queued for longer.
  const { stack } = await newStack({ rentIntervalSeconds: 600 });
  stack.program(`
    process.env.PENDRA_RENT_INTERVAL_SECONDS = "0";
    new pendra.GpuFleet("fleet", { ...GPU, count: 3 });`);
  const up = stack.begin("up");
  await until(() => /rent queue/.test(up.output));
  await sleep(17_000);
  expect(stack.pendingCreates()).toHaveLength(1);
  up.killAll();
});

test("replacementTrigger on a fleet replaces each member", async () => {
  const { stack, simulator } = await newStack();
  for (const trigger of [1, 2])
    await stack
      .program(`new pendra.GpuFleet("fleet", { ...GPU, count: 2 }, { replacementTrigger: ${trigger} });`)
      .passes("up");
  expect(simulator.ledger().map(({ status }) => status)).toEqual([
    "stopped",
    "stopped",
    "running",
    "running",
  ]);
});

test("replaceWith a GPU that has an async input never waits for a lapse", async () => {
  // The program's own interval sets when a turn lapses. Were one held in vain, this test would time out.
  const { stack, simulator } = await newStack();
  const program = (generation) => `
    process.env.PENDRA_RENT_INTERVAL_SECONDS = "3600";
    const slow = new pendra.RentedGpu("slow", { ...GPU, generation: new Promise((resolve) => setTimeout(resolve, 300, ${generation})) });
    new pendra.RentedGpu("follower", GPU, { replaceWith: [slow] });`;
  await stack.program(program(1)).passes("up");
  await stack.passes("up", "--expect-no-changes");
  await stack.program(program(2)).passes("up");
  expect(simulator.ledger().map(({ status }) => status)).toEqual([
    "stopped",
    "stopped",
    "running",
    "running",
  ]);
});

test("a plan that was saved with one key holds with another, for a create and a replacement", async () => {
  const { stack, simulator } = await newStack({ keys: { pdr_sk_reviewer: {}, pdr_sk_deployer: {} } });
  stack.env.PULUMI_EXPERIMENTAL = "true";
  for (const generation of [1, 2]) {
    stack.env.PENDRA_API_KEY = "pdr_sk_reviewer";
    await stack.gpu(`generation: ${generation}`).passes("preview", "--save-plan", "plan.json");
    stack.env.PENDRA_API_KEY = "pdr_sk_deployer";
    await stack.passes("up", "--plan", "plan.json");
  }
  expect(simulator.received(POST)).toHaveLength(2);
  stack.expectBilling(1);
});

test("secret inputs and outputs, and what would give them away, are in neither the log nor the state", async () => {
  const { stack, simulator } = await newStack();
  stack.program(`new pendra.RentedGpu(
    "gpu",
    { ...GPU, tierId: pulumi.secret("uk_region"), gpuModelId: [pulumi.secret("gpu_l4_24")], name: pulumi.secret("hush") },
    { additionalSecretOutputs: ["placement", "workerId"] });`);
  const seen = [await stack.passes("preview"), await stack.passes("up")];
  seen.push(await stack.passes("refresh"), readFileSync(stack.stateFile, "utf8"));
  await stack.passes("up", "--expect-no-changes");
  seen.push(await stack.destroyAll());
  const secret = new RegExp(
    `uk_region|UK Hosted|gpu_l4_24|NVIDIA|hush|uk-london|${simulator.ledger()[0].workerId}`,
  );
  for (const text of seen) expect(text).not.toMatch(secret);
});

test("with default providers disabled, a DynamicProvider serves, with the key in stack config, and replaces nothing", async () => {
  const { stack, simulator, id } = await servingStack();
  await stack.run("pulumi", "config", "set", "--path", "pulumi:disable-default-providers[0]", "*");
  await stack.run("pulumi", "config", "set", "--secret", "pendra:apiKey", stack.env.PENDRA_API_KEY);
  delete stack.env.PENDRA_API_KEY;
  await stack
    .program(
      `const provider = new pendra.DynamicProvider("pendra");
      new pendra.RentedGpu("gpu", GPU, { provider });
      new pendra.GpuFleet("fleet", { ...GPU, count: 1 }, { provider });`,
    )
    .passes("up");
  expect(simulator.billing()).toMatchObject([{ id }, {}]);
  await stack.destroyAll();
});

test('ignoreChanges: ["*"] keeps the GPU, and still replaces one that has stopped', async () => {
  const { stack, simulator, id } = await servingStack();
  await stack.gpu("generation: 2", `ignoreChanges: ["*"]`).passes("up", "--expect-no-changes");
  simulator.stop(id);
  await stack.passes("up");
  stack.expectBilling(1);
});

test("an SDK whose internals have changed is a clear error, and blocks no destroy", async () => {
  const { stack } = await servingStack();
  stack.program(`
    require("@pulumi/pulumi/runtime/config").isConfigSecret = undefined;
    new pendra.RentedGpu("gpu", GPU);`);
  await stack.run("pulumi", "config", "set", "--secret", "pendra:apiKey", stack.env.PENDRA_API_KEY);
  expect(await stack.fails("up")).toContain("This version of @pulumi/pulumi has changed isConfigSecret()");
  await stack.passes("destroy", "--run-program");
  stack.expectBilling(0);
});

test("a secret that is refused, or that a transformation made, is in neither the log nor the state", async () => {
  const { stack } = await newStack();
  // Pulumi quotes the line of the program, so the secret isn't written out there.
  const refused = await stack.gpu(`models: pulumi.secret([["private", "7b"].join(":")])`).fails("preview");
  expect(refused).toContain("[secret]");
  expect(refused).not.toContain("private:7b");

  const hide = `({ type, props, opts }) => type.endsWith("RentedGpu") ? { props: { ...props, name: pulumi.secret("hush") }, opts } : undefined`;
  const output = await stack.gpu("", `transformations: [${hide}]`).passes("up");
  expect(output + JSON.stringify(stack.state())).not.toContain("hush");
});

test("the state's stack traces end at the program's frames, and the program's own traces stay whole", async () => {
  const { stack } = await newStack();
  stack.program(`
    const trace = () => new Error().stack.split("\\n").length;
    const before = trace();
    new pendra.RentedGpu("gpu", GPU);
    exports.framesLost = before - trace();`);
  await stack.passes("up");
  expect(stack.outputs().framesLost).toBe(0);
  for (const type of [RENTAL, READINESS]) {
    const { sourcePosition, stackTrace } = stack.entry("gpu", type);
    expect(sourcePosition).toContain("///index.js#");
    // Newer SDKs also store the three constructors' frames.
    expect(stackTrace.length).toBeLessThanOrEqual(4);
    expect(stackTrace.at(-1)).toMatchObject({ sourcePosition });
  }
});

test("an error in a transformation is reported once, with the program's frames", async () => {
  const { stack } = await newStack();
  stack.gpu("", `transformations: [function misparse() { new URL("nope"); }]`);
  const { output } = await stack.begin("up").finished;
  expect(output).toMatch(/Invalid URL[^]*misparse .*index\.js[^]*index\.js/);
  expect(output).not.toContain("ReferenceError");
  stack.expectPosts(0);
});

test("a program that catches a constructor's error goes on", async () => {
  const { stack } = await newStack();
  stack.program(`
    try { new pendra.RentedGpu("bad", GPU, { parent: {} }); } catch {}
    new pendra.RentedGpu("good", GPU);`);
  await stack.passes("up");
  stack.expectBilling(1);
});

test("a command that names gpu.urn says that it leaves the GPU as it is, and how to name all of it", async () => {
  const { stack, id } = await servingStack();
  const [urn, pattern] = [urnOf("gpu", READINESS), "'**pendra:**::gpu'"];
  const advice = `keeps the GPU. For a new one, use --replace ${pattern}`;
  expect(await stack.passes("up", "--replace", urn)).toContain(advice);
  await stack.run("pulumi", "state", "taint", "--yes", urn);
  expect(await stack.passes("preview")).toContain(advice);
  const destroyed = await stack.passes("destroy", "--target", urn);
  expect(destroyed).toContain("the GPU bills on");
  expect(destroyed).toContain(pattern);
  expect(await stack.passes("up")).not.toContain(advice);
  expect(stack.billingIds()).toEqual([id]);
});
