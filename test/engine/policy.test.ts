import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pendraPolicies } from "../../provider/policy/policies";
import { ROOT } from "../../scripts/engine/install";
import { newStack, RENTAL, urnOf } from "../support/stack";

const GOOD = `{ ...GPU, maxPricePerHourGbp: 2, requirePlacement: { region: "uk-london" } }`;

async function withPack() {
  const { stack, simulator } = await newStack({}, "@types");
  cpSync(join(ROOT, "examples/policy-pack"), join(stack.folder, "policies"), { recursive: true });
  return { stack, simulator };
}

test("the example pack passes GPUs within its limits, and names each violation at preview", async () => {
  const { stack } = await withPack();
  await stack
    .program(`new pendra.GpuFleet("fleet", { ...${GOOD}, tierId: " UK_region", count: 2 });`)
    .passes("preview", "--policy-pack", "policies");

  const output = await stack
    .program(
      `
      new pendra.RentedGpu("abroad", { ...GPU, tierId: "global" }, { retainOnDelete: true });
      new pendra.RentedGpu("dear", { ...${GOOD}, maxPricePerHourGbp: "5" });
      new pendra.RentedGpu("third", ${GOOD});`,
    )
    .fails("preview", "--policy-pack", "policies");
  for (const violation of [
    'tierId is "global", and the allowed tiers are: uk_region',
    "Set maxPricePerHourGbp",
    "maxPricePerHourGbp is £5.00, and may be £2.00 at most",
    "This is GPU number 3 in the stack, and the limit is 2",
    "price caps come to £7.00 an hour, and the limit is £4.00",
    "Set requirePlacement",
    "Remove retainOnDelete",
  ]) {
    expect(output).toContain(violation);
  }
});

test("with no preview, the GPU that would break a stack's limit is never rented", async () => {
  const { stack, simulator } = await withPack();
  await stack
    .program(`new pendra.GpuFleet("fleet", { ...${GOOD}, count: 4 });`)
    .fails("up", "--policy-pack", "policies");
  expect(simulator.ledger()).toHaveLength(2);
  stack.expectBilling(2);

  stack.program(`new pendra.GpuFleet("fleet", { ...${GOOD}, scale: { min: 1, max: 3 } });`);
  expect(await stack.fails("up", "--policy-pack", "policies")).toContain("highest max the stack has 3 GPUs");
  stack.expectBilling(2);
});

test.each([
  [{}, ["Set expireAfter or expireWhenIdle."]],
  [{ expireAfter: "8h" }, []],
  [{ expireWhenIdle: "45m" }, []],
])("requireExpiry, over a GPU with %j", async (props, expected) => {
  const policy = pendraPolicies({ requireExpiry: true }).find(({ name }) => name.endsWith("require-expiry"));
  const violations = [];
  await policy.validateResource({ type: RENTAL, urn: urnOf("gpu"), props }, (text) => violations.push(text));
  expect(violations).toEqual(expected);
});
