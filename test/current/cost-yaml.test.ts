import { expect, test } from "vitest";
import { cli, cliJson } from "../support/cli";
import { fleet, gpu, secret, stackIn } from "../support/front-ends";

test("cost and status read a YAML stack", async () => {
  const { stack } = await stackIn("YAML");
  await stack.declare({ chat: gpu(), pool: fleet({ count: 2 }) }).passes("up");
  const { code, json } = await cliJson(stack, "status");
  expect(code).toBe(0);
  expect(json.gpus.map(({ stack, resource, health }) => `${stack} ${resource} ${health}`).sort()).toEqual([
    "test/dev chat healthy",
    "test/dev pool-0 healthy",
    "test/dev pool-1 healthy",
  ]);

  stack.declare({
    chat: gpu({ gpuModelId: "gpu_l40s_48" }),
    pool: fleet({ count: 1 }),
    extra: gpu({ tierId: "global" }),
  });
  const { json: estimate } = await cliJson(stack, "cost");
  expect(estimate.changes.map(({ action, resource }) => `${action} ${resource}`).sort()).toEqual([
    "add extra",
    "remove pool-1",
    "replace chat",
  ]);
  expect(estimate).toMatchObject({ before: { perHourGbp: 3.45 }, after: { perHourGbp: 4.1 } });
});

test("cost refuses a preview in which a provider's key isn't known", async () => {
  const { stack, simulator } = await stackIn("YAML", { acceptAnyKey: true });
  const program = (apiKey, count) => ({
    other: { type: "pulumi:providers:pendra", properties: { apiKey } },
    pool: fleet({ count }, { provider: "${other}" }),
  });
  await stack.declare(program("pdr_sk_other", 2)).passes("up");
  stack.declare({ source: gpu(), ...program(secret("${source.workerId}"), 40) });
  expect(await cli(stack, ["cost", "--max-increase", "0"])).toMatchObject({
    code: 2,
    stdout: "",
    output: expect.stringContaining('The provider "other" takes a new key from another resource'),
  });
  stack.declare(program("pdr_sk_rotated", 1));
  expect((await cliJson(stack, "cost")).json).toMatchObject({ difference: { perHourGbp: -1.15 } });
  expect(simulator.billing()).toHaveLength(2);
});

test.each(["dynamic", "YAML"])(
  "cost, status and metrics go by a scaled fleet's bounds (%s)",
  async (frontEnd) => {
    const { stack, simulator } = await stackIn(frontEnd);
    const scaled = (max) => ({ chat: fleet({ scale: { min: 1, max, targetUtilisation: 0.5 } }) });
    const costOf = async (program) =>
      (await cliJson(stack.declare(program), "cost", "--max-increase", "0")).json;
    expect(await costOf(scaled(4))).toMatchObject({
      changes: [{ action: "scale", resource: "chat" }],
      difference: { perMonthGbp: 839.5, mostPerMonthGbp: 3358 },
      withinLimit: false,
    });
    await stack.passes("up");

    simulator.playTraffic({ busySlots: 5.5, backfill: true });
    expect((await cliJson(stack, "status")).json.fleets).toMatchObject([
      { name: "chat", size: 1, serving: 1, min: 1, max: 4, nextSize: 3 },
    ]);
    expect((await cli(stack, ["metrics"])).stdout).toContain(
      'pendra_fleet_max_size{stack="test/dev",fleet="chat"} 4',
    );
    expect(await costOf(scaled(4))).toMatchObject({
      changes: [],
      withinLimit: true,
      after: { mostPerMonthGbp: 3358 },
    });
    expect(await costOf({ chat: fleet({ count: 2 }) })).toMatchObject({
      difference: { perMonthGbp: 839.5, mostPerMonthGbp: -1679 },
      withinLimit: true,
    });
  },
);
