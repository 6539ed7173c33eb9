import { expect, test } from "vitest";
import { cli, cliJson } from "../support/cli";
import { DELETE, INFLIGHT, L4, WORKERS } from "../support/pendra";
import { newStack, READINESS, servingStack, until } from "../support/stack";

const MINUTE = 60_000;

test("a short drop or an outage of the worker list replaces nothing, and a dead GPU is replaced by a plain up", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.setWorkerStatus(stack.outputs().workerId, "offline");
  simulator.advance(5 * MINUTE);
  expect(await stack.passes("up", "--expect-no-changes")).toContain("its worker has been offline since");

  simulator.advance(6 * 60 * MINUTE);
  simulator.inject({ on: WORKERS, times: Infinity });
  expect(await stack.passes("up", "--expect-no-changes")).toContain("for how long can't be seen");
  simulator.clearFaults();

  await stack.passes("refresh");
  expect(stack.entry("gpu", READINESS).outputs.status).toBe("offline");
  await stack.gpu(`whenOffline: "keep"`).passes("up");
  expect(stack.billingIds()).toEqual([id]);
  expect(await stack.gpu().passes("up")).toMatch(/offline since .* replaces it/);
  expect(stack.outputs().status).toBe("running");
  expect(simulator.ledger().map(({ status }) => status)).toEqual(["stopped", "running"]);
});

test("a healthy GPU isn't stopped for a successor that is unhealthy", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.nextBoot({ workerStatus: "unhealthy" });
  const output = await stack
    .gpu("generation: 2", `customTimeouts: { create: "2s" }`)
    .fails("up", "--continue-on-error");
  expect(output).toContain("its worker is unhealthy");
  expect(stack.billingIds()).toEqual([id]);
});

test("an expired GPU is stopped by up, though it is protected, and isn't rented again until generation changes", async () => {
  const { stack, simulator } = await servingStack(`expireAfter: "8h", probe: true`, "protect: true");
  const { expiresAt, startedAt } = stack.entry("gpu", READINESS).outputs;
  expect(Date.parse(expiresAt) - Date.parse(startedAt)).toBe(8 * 60 * MINUTE);
  simulator.advance(8 * 60 * MINUTE + 5000);
  expect(await stack.passes("preview")).toContain("has expired: its expireAfter has run out");
  stack.expectBilling(1);

  await stack.passes("up");
  expect(stack.outputs().status).toBe("stopped");
  await stack.passes("up", "--refresh", "--expect-no-changes");
  stack.expectBilling(0);
  await stack.gpu(`expireAfter: "8h", generation: 2`).passes("up");
  stack.expectBilling(1);
});

test("reap stops only the GPUs that asked to expire and have", async () => {
  const { stack, simulator } = await newStack();
  const gpus = {
    plain: "",
    old: `expireAfter: "1h"`,
    young: `expireAfter: "9h"`,
    idle: `expireWhenIdle: "1h"`,
    busy: `expireWhenIdle: "1h"`,
  };
  await stack
    .program(
      Object.entries(gpus)
        .map(([name, args]) => `new pendra.RentedGpu("${name}", { ...GPU, ${args} });`)
        .join(""),
    )
    .passes("up");
  const billing = () =>
    simulator
      .billing()
      .map(({ name }) => name.split("-")[2])
      .sort();
  simulator.advance(2 * 60 * MINUTE);
  simulator.beginRequest(stack.entry("busy", READINESS).outputs.workerId);

  expect((await cli(stack, ["reap"], "\n")).code).toBe(1);
  expect(simulator.received(DELETE)).toEqual([]);
  simulator.inject({ on: "GET /usage/logs", status: 403 });
  expect(await cliJson(stack, "reap", "--yes")).toMatchObject({ code: 1 });
  expect(billing()).toEqual(["busy", "idle", "plain", "young"]);
  expect((await cli(stack, ["reap", "--yes"])).code).toBe(0);
  await stack.passes("up");
  expect(billing()).toEqual(["busy", "plain", "young"]);
  stack.expectPosts(5);
});

test("a preview of a replacement shows its cause, and no input or bookkeeping that didn't change", async () => {
  const limits = `maxPricePerHourGbp: 2, requirePlacement: { region: "uk-london" }`;
  const { stack } = await servingStack(limits);
  stack.gpu(`${limits}, models: ["qwen3.6:27b"]`);
  expect([...new Set((await stack.passes("preview")).match(/\[diff: .*?\]/g))].sort()).toEqual([
    "[diff: ~models,rentalId]",
    "[diff: ~models]",
  ]);

  const [, rental, wait] = (await stack.passes("preview", "--diff")).split(/\+-pulumi-nodejs/);
  expect(rental.match(/^ {6}[-+~] \w+/gm)).toEqual(["      ~ models"]);
  expect(wait).not.toMatch(/maxPrice|requirePlacement|adopted|token|seenBy|whenStopped|__p/);
  stack.expectBilling(1);
});

test("a successor that failed its wait is rented again though it has an expiry, and a busy GPU isn't stopped for it", async () => {
  const { stack, simulator, id } = await servingStack(`expireWhenIdle: "45m"`);
  const { workerId } = stack.outputs();
  simulator.nextBoot({ stall: "download" }, { stall: "download" });
  stack.gpu(`expireWhenIdle: "45m", drainSeconds: 1, generation: 2`, `customTimeouts: { create: "2s" }`);
  await stack.fails("up");
  simulator.advance(60 * MINUTE);
  simulator.beginRequest(workerId);
  await stack.fails("up");
  stack.expectPosts(3);
  expect(stack.billingIds()).toEqual([id]);
});

test("reap leaves a GPU whose expiry is lifted during the drain", async () => {
  const { stack, simulator } = await servingStack(`expireAfter: "1h"`);
  simulator.advance(61 * MINUTE);
  const endRequest = simulator.beginRequest(stack.outputs().workerId);
  const reaping = cli(stack, ["reap", "--yes"]);
  await until(() => simulator.received(INFLIGHT).length > 0);
  await stack.gpu().passes("up");
  endRequest();
  expect((await reaping).stdout).toContain("no longer counts as expired");
  stack.expectBilling(1);
});

test("a rental that has expired for both of its entries is stopped by up", async () => {
  const { stack, simulator } = await newStack();
  const adoptId = simulator.rent(L4);
  const holders = (...expiries) =>
    stack.program(
      expiries
        .map(
          (expiry, index) =>
            `new pendra.RentedGpu("gpu${index}", { ...GPU, adoptId: "${adoptId}", expireAfter: "${expiry}" });`,
        )
        .join(""),
    );
  await holders("1h", "9h").passes("up");
  simulator.advance(2 * 3_600_000);
  await stack.passes("up");
  stack.expectBilling(1);
  await holders("1h", "1h").passes("up");
  stack.expectBilling(0);
  await stack.passes("up");
  stack.expectPosts(0);
});
