import { expect, test } from "vitest";
import { fleet as portableFleet, stackIn } from "../support/front-ends";
import { extremes } from "../support/ledger";
import { POST } from "../support/pendra";
import { killInPost, newStack, until } from "../support/stack";

const [OLD, NEW] = ["qwen3.5:4b", "qwen3.6:27b"];
const fleet = (model, args = "maxSurge: 2", opts = "") =>
  `const fleet = new pendra.GpuFleet("fleet", { ...GPU, count: 6, models: ["${model}"], ${args} }, { ${opts} });`;

async function sixServing(opts) {
  const { stack, simulator } = await newStack({ speed: 600, rentIntervalSeconds: 0 });
  await stack.program(fleet(OLD, undefined, opts)).passes("up");
  const since = simulator.now();
  const expectRolledTo = (model) => {
    expect(extremes(simulator.ledger(), since)).toEqual({ mostRented: 8, fewestServing: 6 });
    expect(simulator.billing().map(({ models }) => models)).toEqual(Array(6).fill([model]));
    expect(stack.rentalIds()).toEqual(stack.billingIds());
  };
  return { stack, simulator, expectRolledTo };
}

test("six GPUs roll two at a time in one up, and again by generation", async () => {
  const { stack, expectRolledTo } = await sixServing();
  expect(await stack.program(fleet(NEW)).passes("up")).toMatch(/GpuFleet fleet .*rolling: 4 of 6 done/);
  expectRolledTo(NEW);
  await stack.program(fleet(NEW, "maxSurge: 2, generation: 2")).passes("up");
  stack.expectPosts(18);
  expectRolledTo(NEW);
});

test("a failed boot halts a rollout, and the next up goes on from there", async () => {
  const { stack, simulator, expectRolledTo } = await sixServing();
  simulator.nextBoot({}, {}, { failure: "No CUDA driver" });
  expect(await stack.program(fleet(NEW)).fails("up")).toContain("No CUDA driver");
  expect(simulator.ledger().length).toBeLessThan(12);
  await stack.passes("up");
  stack.expectPosts(13);
  expectRolledTo(NEW);
});

test.each([
  ["goes on", NEW],
  ["is reverted", OLD],
])("a rollout that is killed with two boots under way %s within the same bounds", async (_, model) => {
  const { stack, simulator, expectRolledTo } = await sixServing();
  simulator.nextBoot({}, {}, { stall: "download" }, { stall: "download" });
  const up = stack.program(fleet(NEW)).begin("up");
  await until(() => /fleet-4 creating .* waiting for its turn/.test(up.output));
  up.killAll();
  await stack.unlock();
  // A revert mustn't need the new GPUs ever to come up.
  if (model === NEW) simulator.release();
  await stack.program(fleet(model)).passes("up");
  expectRolledTo(model);
});

test("a rollout that is killed during a POST, and reverted, keeps within its bounds", async () => {
  const { stack, simulator, expectRolledTo } = await sixServing();
  simulator.nextBoot({}, {}, { failure: "No CUDA driver" });
  await stack.program(fleet(NEW)).fails("up");
  await killInPost(stack);
  await stack.program(fleet(OLD)).passes("up");
  expectRolledTo(OLD);
});

test("a predecessor that is retained is left to the engine, and never stopped", async () => {
  const { stack, simulator } = await sixServing("retainOnDelete: true");
  await stack.program(fleet(NEW)).passes("up");
  expect(simulator.billing()).toHaveLength(12);
});

test("maxSurge doesn't slow a fleet that grows, and scaling shows no change to what uses inferenceUrl", async () => {
  const { stack, simulator } = await newStack();
  const program = (
    count,
  ) => `${fleet(OLD, `maxSurge: 1, count: ${count}, next: { count: 2, models: ["${NEW}"] }`)}
    const __provider = 'exports.handler = () => ({ create: () => ({ id: "1" }) })';
    new pulumi.CustomResource("pulumi-nodejs:dynamic:Resource", "app", { url: fleet.inferenceUrl, __provider });`;
  await stack.program(program(1)).passes("up");
  expect(await stack.program(program(4)).passes("preview")).toMatch(/\+ 6 to create\n +\d+ unchanged/);

  simulator.boot = { stall: "boot" };
  simulator.onRequest = () => simulator.received(POST).length === 4 && simulator.release();
  await stack.passes("up");
  stack.expectBilling(4);
  await stack.program(program(0)).passes("up");
  stack.expectBilling(0);
});

const small = (name, args, opts = "") =>
  `new pendra.GpuFleet("${name}", { ...GPU, count: 2, maxSurge: 1, ${args} }, { ${opts} });`;

test("a rollout goes on past an old GPU that a later resource adopts", async () => {
  const { stack, simulator } = await newStack();
  await stack.program(small("fleet", "")).passes("up");
  const [{ id }] = simulator.ledger();
  const adopter = `new pendra.RentedGpu("legacy", { ...GPU, adoptId: "${id}" });`;
  await stack.program(small("fleet", "generation: 2") + adopter).passes("up");
  expect(stack.billingIds()).toContain(id);
  stack.expectBilling(3);
});

test("a rollout that was killed goes on after its fleet is renamed by alias", async () => {
  const { stack, simulator } = await newStack();
  await stack.program(small("fleet", "")).passes("up");
  const since = simulator.now();
  simulator.nextBoot({}, { stall: "download" });
  const up = stack.program(small("fleet", "generation: 2")).begin("up");
  await until(() => /Readiness fleet-1 creating .*downloading/.test(up.output));
  up.killAll();
  await stack.unlock();
  await stack.program(small("renamed", "generation: 3", `aliases: [{ name: "fleet" }]`)).passes("up");
  expect(extremes(simulator.ledger(), since)).toEqual({ mostRented: 3, fewestServing: 2 });
  stack.expectBilling(2);
});

test("a rollout drains a worker whose id is secret", async () => {
  const { stack, simulator } = await newStack();
  const program = (generation) =>
    small(
      "fleet",
      `count: 1, drainSeconds: 3, generation: ${generation}`,
      `additionalSecretOutputs: ["workerId"]`,
    );
  await stack.program(program(1)).passes("up");
  simulator.beginRequest(simulator.ledger()[0].workerId);
  expect(await stack.program(program(2)).passes("up")).toContain("drainSeconds ran out");
  const [old, successor] = simulator.ledger();
  expect(old.stoppedAt - successor.readyAt).toBeGreaterThanOrEqual(3000);
});

test("a fleet with maxSurge moves to another organisation when it is replaced", async () => {
  const keys = { pdr_sk_one: {}, pdr_sk_two: { organisation: "two" } };
  const { stack, simulator } = await stackIn("YAML", { keys });
  const provider = (apiKey) => ({ type: "pulumi:providers:pendra", properties: { apiKey } });
  const under = (name) =>
    stack.declare({
      one: provider("pdr_sk_one"),
      two: provider("pdr_sk_two"),
      fleet: portableFleet({ count: 2, maxSurge: 1 }, { provider: `\${${name}}` }),
    });
  await under("one").passes("up");
  expect(await under("two").fails("up")).toContain("--replace");
  await stack.passes("up", "--replace", "**pendra:**::fleet*");
  expect(simulator.billing().map(({ organisation }) => organisation)).toEqual(["two", "two"]);
  stack.expectBilling(2);
});
