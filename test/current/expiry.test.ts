import { expect, test } from "vitest";
import { cli } from "../support/cli";
import { POST } from "../support/pendra";
import { newStack, servingStack, until } from "../support/stack";

const MINUTE = 60_000;

const reap = async (stack) => expect(await cli(stack, ["reap", "--yes"])).toMatchObject({ code: 0 });

/** Starts an `up` whose GPU named `gpu` stalls in its download, and returns when it has. */
async function upUntilDownload(stack) {
  stack.simulator.nextBoot({ stall: "download" });
  const up = stack.begin("up");
  await until(() => /Readiness gpu creating .*downloading/.test(up.output));
  return { up };
}

test("a GPU that expired before it was seen ready doesn't keep a fleet from shrinking", async () => {
  const { stack, simulator } = await newStack();
  const program = (count) => `
    const fleet = new pendra.GpuFleet("fleet", { ...GPU, count: ${count} });
    new pendra.RentedGpu("gpu", { ...GPU, expireAfter: "1h" }, { dependsOn: [fleet] });`;
  simulator.nextBoot({}, {});
  const { up } = await upUntilDownload(stack.program(program(2)));
  up.killAll();
  await stack.unlock();
  simulator.release();
  simulator.advance(120 * MINUTE);
  await stack.passes("up");

  await stack.program(program(1)).passes("up");
  expect(simulator.billing()).toMatchObject([{ name: expect.stringContaining("fleet-0") }]);
  stack.expectBilling(1);
});

test("expireWhenIdle counts from when the GPU became ready, however long its download took", async () => {
  const { stack, simulator } = await newStack();
  const { up } = await upUntilDownload(stack.gpu(`expireWhenIdle: "30m"`));
  simulator.advance(40 * MINUTE);
  simulator.release();
  expect(await up.finished).toMatchObject({ code: 0 });

  simulator.advance(25 * MINUTE);
  await reap(stack);
  await stack.passes("up");
  stack.expectBilling(1);
  simulator.advance(6 * MINUTE);
  await reap(stack);
  stack.expectBilling(0);
});

test("reap leaves the only GPU that serves, while a successor with no expiry boots", async () => {
  const { stack, simulator, id } = await servingStack(`expireAfter: "20m"`);
  const { up } = await upUntilDownload(stack.gpu("generation: 2"));
  simulator.advance(25 * MINUTE);
  await reap(stack);
  expect(stack.billingIds()).toContain(id);

  simulator.release();
  expect(await up.finished).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([simulator.ledger()[1].id]);
});

test("an expired GPU whose replacement is refused is stopped, or said to have expired", async () => {
  const { stack, simulator } = await servingStack(`expireAfter: "1h"`);
  simulator.advance(120 * MINUTE);
  simulator.inject({ on: POST, status: 402 });
  const output = await stack.gpu(`expireAfter: "1h", models: ["qwen3.6:27b"]`).fails("up");
  expect(stack.billingIds().length === 0 || /expired/.test(output), output).toBe(true);

  await reap(stack);
  stack.expectBilling(0);
});
