import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/engine/install";
import { newStack } from "../support/stack";

// Each folder holds a program, the state that a released version wrote for it, and the simulator's rentals at
// that time. They are never edited: a new state format gets a new folder.
const FIXTURES = join(ROOT, "test/fixtures/state");
const formats = readdirSync(FIXTURES);

async function open(format) {
  const read = (file) => readFileSync(join(FIXTURES, format, file), "utf8");
  const { stack, simulator } = await newStack();
  simulator.records.push(...JSON.parse(read("rentals.json")).simulatedRentals);
  stack.write("index.js", read("index.cjs"));
  stack.write("state.json", read("state.json"));
  await stack.run("pulumi", "stack", "import", "--file", "state.json");
  stack.expectBilling(4);
  return stack;
}

test.each(formats)("state of format %s opens with no diff, and is destroyed", async (format) => {
  const stack = await open(format);
  await stack.passes("up", "--expect-no-changes");
  stack.expectPosts(0);
  await stack.destroyAll();
});

test.each(formats)("state of format %s is destroyed by this release with no up first", async (format) => {
  await (await open(format)).destroyAll();
});

test("without the package, destroy fails with the rental's id and keeps the state", async () => {
  const stack = await open(formats[0]);
  await stack.run("rm", "node_modules/pulumi-pendra");
  const output = await stack.fails("destroy");
  expect(output).toContain("The pulumi-pendra package isn't installed");
  expect(stack.billingIds().some((id) => output.includes(`Rental ${id} may still be billing`))).toBe(true);
  stack.expectBilling(4);
});
