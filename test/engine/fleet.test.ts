import { expect, test } from "vitest";
import { POST } from "../support/pendra";
import { loadFor, SCALE } from "../support/scaling";
import { newStack, until } from "../support/stack";

const fleet = (args) => `
  const fleet = new pendra.GpuFleet("fleet", { ...GPU, ${args} });
  for (const name of ["size", "workerIds", "placements", "pricePerHourGbp", "inferenceUrl"]) exports[name] = fleet[name];`;

test("a fleet goes from 6 to 3 to 8 with no survivor touched", async () => {
  const { stack, simulator } = await newStack();
  expect(await stack.program(fleet("count: 6")).passes("up")).toContain(
    "New rentals so far: 6, adding £6.90 an hour",
  );
  const survivors = stack.outputs().workerIds.slice(0, 3);

  await stack.program(fleet("count: 3")).passes("up");
  expect(stack.outputs().workerIds).toEqual(survivors);
  stack.expectBilling(3);

  await stack.program(fleet("count: 8")).passes("up");
  expect(stack.outputs().workerIds.slice(0, 3)).toEqual(survivors);
  expect(stack.outputs()).toMatchObject({
    pricePerHourGbp: 9.2,
    inferenceUrl: simulator.baseUrl,
    placements: { length: 8 },
  });
  expect(simulator.received(POST).map(({ status }) => status)).toEqual(Array(11).fill(202));
  stack.expectBilling(8);
  await stack.destroyAll();
});

test("booting GPUs leave the engine slots for other resources", async () => {
  const { stack, simulator } = await newStack({ boot: { stall: "boot" } });
  const up = stack
    .program(
      `${fleet("count: 8")}
      const allRented = new Promise((resolve) => {
        const timer = setInterval(() => require("fs").existsSync("go") && resolve(clearInterval(timer)), 50);
      });
      new Marker("unrelated", { allRented });`,
    )
    .begin("up", "--parallel", "4");
  await until(() => simulator.ledger().length === 8);
  stack.write("go", "");
  await until(() => /unrelated created/.test(up.output));
  simulator.release();
  expect((await up.finished).code).toBe(0);
  stack.expectBilling(8);
});

test("with --continue-on-error, one member's failure leaves the others to be rented", async () => {
  const { stack, simulator } = await newStack();
  simulator.inject({ on: POST, status: 400 });
  await stack
    .program(`new pendra.GpuFleet("fleet", { ...GPU, count: 3 });`)
    .fails("up", "--continue-on-error");
  stack.expectBilling(2);
});

test("a scaled fleet follows its load, and what depends on it waits for its members", async () => {
  const { stack, simulator } = await newStack();
  const scale = `drainSeconds: 0, scale: ${JSON.stringify(SCALE)}`;
  stack.program(`${fleet(scale)} new Marker("app", {}, { dependsOn: [fleet] });`);
  await stack.passes("up");
  expect(stack.markedAt("app")).toBeGreaterThanOrEqual(simulator.ledger()[0].readyAt);

  loadFor(simulator, 3);
  expect(await stack.passes("preview")).toMatch(/3 GPUs \(bounds 1 to 4\)[^]*\+ 4 to create/);
  await stack.passes("up");
  stack.expectBilling(3);
  loadFor(simulator, 2);
  await stack.passes("up");
  expect(stack.outputs()).toMatchObject({ size: 2, workerIds: { length: 2 } });
  stack.expectBilling(2);
  await stack.destroyAll();
});
