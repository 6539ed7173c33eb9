import { expect, test } from "vitest";
import { cliJson } from "../support/cli";
import { extremes } from "../support/ledger";
import { newStack } from "../support/stack";

const BROKEN = { failure: "No CUDA driver" };
const fleet = (args) => `new pendra.GpuFleet("fleet", { ...GPU, drainSeconds: 0, ${args} });`;

test("a rollout goes on past a member that a failed revert left with two entries for one GPU", async () => {
  const { stack, simulator } = await newStack({ speed: 600, rentIntervalSeconds: 0 });
  const program = (generation) => stack.program(fleet(`count: 3, maxSurge: 1, generation: ${generation}`));
  await program(1).passes("up");
  const since = simulator.now();
  simulator.nextBoot({}, BROKEN, { ...BROKEN, phases: [[null, 1500]] });
  await program(2).fails("up");
  await program(1).fails("up");
  await program(3).passes("up");
  expect(extremes(simulator.ledger(), since)).toEqual({ mostRented: 4, fewestServing: 3 });
  stack.expectBilling(3);
});

test("a revert keeps the old GPU under up --refresh too, though the catalogue's price has gone over the cap", async () => {
  const { stack, simulator } = await newStack();
  const program = (generation) =>
    stack.program(fleet(`count: 1, maxPricePerHourGbp: 1.2, generation: ${generation}`));
  await program(1).passes("up");
  simulator.nextBoot(BROKEN);
  await program(2).fails("up");
  simulator.catalogue[0].tiers[0].price_per_hour_gbp = 1.35;
  await program(1).passes("up", "--refresh");
  stack.expectPosts(2);
  expect(stack.billingIds()).toEqual([simulator.ledger()[0].id]);
});

test("a fleet that shrinks keeps its busy GPU in place of one that has expired", async () => {
  const { stack, simulator } = await newStack();
  await stack.program(fleet(`count: 2, expireWhenIdle: "30m"`)).passes("up");
  simulator.advance(31 * 60_000);
  const [, busy] = simulator.ledger();
  simulator.beginRequest(busy.workerId);
  await stack.program(fleet(`count: 1, expireWhenIdle: "30m"`)).passes("up");
  expect(stack.billingIds()).toEqual([busy.id]);
  stack.expectPosts(2);
});

test("cost counts no saving for a GPU that its fleet won't cover", async () => {
  const { stack, simulator } = await newStack();
  await stack.program(fleet("count: 3")).passes("up");
  for (const { workerId } of simulator.ledger().slice(0, 2)) simulator.setWorkerStatus(workerId, "unhealthy");
  stack.program(fleet("count: 2"));
  expect((await cliJson(stack, "cost")).json.difference.perHourGbp).toBe(0);
  expect(await stack.fails("up")).toContain("of the same fleet, isn't serving");
  stack.expectBilling(3);
});
