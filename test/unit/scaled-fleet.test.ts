import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import * as pendra from "../../provider";
import { PendraError } from "../../provider/base/errors";
import { memberUrn } from "../../provider/component/names";
import { PLUGIN_RENTAL_TYPE, PLUGIN_SIZE_TYPE, SIZE_TYPE } from "../support/entry-types";
import { UNKNOWN } from "../../provider/component/values";
import { operationsOf } from "../../provider/lifecycle/operations";
import { fleetSize } from "../../provider/lifecycle/size";
import { pendraPolicies } from "../../provider/policy/policies";
import { runProgram } from "../../provider/testing";
import { L4 } from "../support/pendra";
import { CLOSED, SCALE } from "../support/scaling";
import { urn, virtualPendra } from "../support/virtual";

test("under the mocks, each scaled fleet has its min, and every fleet has a size", async () => {
  const { outputs, rentals, errors } = await runProgram(() =>
    Object.fromEntries(
      Object.entries({
        open: { scale: { min: 2, max: 5 }, next: { count: 1, models: pulumi.secret(["qwen3.6:27b"]) } },
        closed: { scale: CLOSED },
        fixed: { count: 1 },
      }).map(([name, inputs]) => {
        const { size, workerIds } = new pendra.GpuFleet(name, { ...L4, ...inputs });
        return [name, { size, workerIds }];
      }),
    ),
  );
  expect(errors).toEqual([]);
  expect(outputs).toMatchObject({
    open: { size: 2, workerIds: { length: 2 } },
    closed: { size: 0, workerIds: [] },
    fixed: { size: 1 },
  });
  expect(rentals.flatMap(({ models }) => models).sort()).toEqual(["qwen3.5:4b", "qwen3.5:4b", "qwen3.6:27b"]);
});

test.each([
  [{ scale: undefined }, "set exactly one of count"],
  [{ count: 0 }, "set exactly one of count"],
  [{ size: 3 }, "size is an output"],
  [{ scale: { min: 3, max: 2 } }, "min (3) is above max (2)"],
  [{ scale: { ...SCALE, schedule: [{ ...CLOSED.schedule[0], timeZone: "BST" }] } }, "must name a time zone"],
  [{ expireAfter: "8h" }, "can't be used with expireAfter"],
  [{ expireWhenIdle: "8h", whenStopped: "replace" }, "expireWhenIdle"],
  [{ whenStopped: " Keep" }, 'whenStopped: "keep"'],
  [{ whenOffline: "keep" }, 'whenOffline: "keep"'],
  [{ drainSeconds: -1 }, "drainSeconds must be"],
  [{ tierId: "uk_regoin" }, "uk_region"],
  [{ next: { count: 4, models: ["qwen3.6:27"] } }, "qwen3.6:27b"],
  [{ next: { count: 1, models: ["qwen3.6:27b"] } }, "none would serve qwen3.5:4b"],
])("a fleet at size 0 with %j is refused", async (inputs, error) => {
  const { errors } = await runProgram(
    () => void new pendra.GpuFleet("chat", { ...L4, scale: CLOSED, ...inputs }),
  );
  expect(errors).toEqual([expect.stringContaining(error)]);
});

test("a scaled fleet can be exported, and its members can't be read", async () => {
  const fleet = () => new pendra.GpuFleet("chat", { ...L4, scale: SCALE });
  expect((await runProgram(() => ({ fleet: fleet() }))).outputs.fleet.size).toBe(1);
  expect((await runProgram(() => fleet().members)).errors).toEqual([
    expect.stringContaining("Use workerIds"),
  ]);
});

test.each([0, 2])("the policies count a scaled fleet of %i once, at its highest max", (size) => {
  const urn = `urn:pulumi:dev::test::pendra:index:GpuFleet$${PLUGIN_SIZE_TYPE}::chat`;
  const props = { ...L4, maxPricePerHourGbp: 2 };
  const scale = { ...SCALE, schedule: [{ during: "* 0 1 1 *", timeZone: "UTC", min: 6 }] };
  const member = (_, index) => ({ type: PLUGIN_RENTAL_TYPE, urn: memberUrn(urn, index), props });
  const violations = (limits, members) => {
    const found = [];
    const policies = pendraPolicies({ requirePlacement: false, ...limits });
    for (const resource of [{ type: PLUGIN_SIZE_TYPE, urn, props: { ...props, scale, size } }, ...members])
      for (const policy of policies) policy.validateResource(resource, (text) => found.push(text));
    return found;
  };
  expect(
    violations({ maxGpus: 6, maxStackPricePerHourGbp: 12 }, Array.from({ length: size }, member)),
  ).toEqual([]);
  expect(violations({ maxGpus: 5, maxStackPricePerHourGbp: 11, allowedTiers: ["global"] }, [])).toEqual([
    expect.stringContaining("allowed tiers"),
    "With this fleet at its highest max the stack has 6 GPUs, and the limit is 5.",
    expect.stringContaining("come to £12.00 an hour"),
  ]);
});

function sizing() {
  const { clock, backend, provider } = virtualPendra();
  const check = (olds, inputs = {}) => {
    const news = { ...L4, scale: SCALE, ...inputs };
    const request = { urn: urn("chat", SIZE_TYPE), olds, news, declaration: { stack: "dev" } };
    return clock.run(operationsOf(provider.run, fleetSize).check(request));
  };
  return { backend, check, logs: provider.logs };
}

test("with no readable state, a fleet holds its stored size, and one that has none is refused", async () => {
  const { backend, check, logs } = sizing();
  backend.exportStack = () => Promise.reject(new PendraError("The backend is down."));
  expect((await check({ size: 3 })).inputs.size).toBe(3);
  expect(logs.warn).toEqual([expect.stringMatching(/^3 GPUs .*The backend is down/)]);
  expect((await check({ size: 9 })).inputs.size).toBe(SCALE.max);
  await expect(check({})).rejects.toThrow("can't be sized");
});

test("a preview has a size when the models aren't known yet, but not when the bounds aren't", async () => {
  const { check } = sizing();
  expect(await check({}, { models: UNKNOWN, next: { count: 1, models: UNKNOWN } })).toMatchObject({
    inputs: { size: 1 },
    failures: [],
  });
  await expect(check({}, { scale: { min: 1, max: UNKNOWN } })).rejects.toThrow("must be a plain value");
});

test("a canary is allowed if it keeps the fleet's models, or leaves a member with them at every size", async () => {
  const { check } = sizing();
  const next = { count: 1, models: ["qwen3.6:27b"] };
  for (const inputs of [
    { next: { ...next, models: [...next.models, ...L4.models] } },
    { next, scale: { min: 2, max: 4, schedule: [{ during: "* 3 * * *", timeZone: "UTC", max: 0 }] } },
  ])
    expect((await check({}, inputs)).failures).toEqual([]);
  const scale = { min: 2, max: 4, schedule: [{ during: "* 3 * * *", timeZone: "UTC", min: 1 }] };
  await expect(check({}, { next, scale })).rejects.toThrow("Raise every min above next.count (1)");
});
