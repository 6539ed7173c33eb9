import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/engine/install";
import { cli } from "../support/cli";
import { extremes } from "../support/ledger";
import { DELETE } from "../support/pendra";
import { newStack } from "../support/stack";

// Each folder is named after a state format, and is never edited. A released version deployed a fleet of two, and
// was killed just after the POST for a third had rented. `stack import` would drop that pending create, so the
// folder has the backend's own files, beside the program and the simulator's rentals.
const FIXTURES = join(ROOT, "test/fixtures/pending-create");
const formats = readdirSync(FIXTURES);

async function open(format) {
  const read = (file) => readFileSync(join(FIXTURES, format, file), "utf8");
  const { stack, simulator } = await newStack({ rentIntervalSeconds: 0 });
  simulator.records.push(...JSON.parse(read("rentals.json")).simulatedRentals);
  stack.write("index.js", read("index.cjs"));
  stack.write("Pulumi.dev.yaml", read("Pulumi.dev.yaml"));
  writeFileSync(stack.stateFile, read("checkpoint.json"));
  for (const file of readdirSync(join(FIXTURES, format)).filter((file) => file.endsWith(".history.json")))
    stack.write(`.pulumi/backend/.pulumi/history/test/dev/${file}`, read(file));

  expect(stack.billingIds()).toHaveLength(3);
  expect(stack.rentalIds()).toHaveLength(2);
  expect(stack.pendingCreates()).toHaveLength(1);
  return { stack, simulator, program: read("index.cjs") };
}

test.each(formats)(
  "up takes back a rental that was lost under format %s, and stops no GPU",
  async (format) => {
    const { stack, simulator } = await open(format);
    await stack.passes("up");
    expect(await cli(stack, ["recover", "--yes"])).toMatchObject({ code: 0 });
    expect(stack.pendingCreates()).toEqual([]);
    await stack.passes("up", "--expect-no-changes");

    stack.expectPosts(0);
    expect(simulator.received(DELETE)).toEqual([]);
    stack.expectBilling(3);
    await stack.destroyAll();
  },
);

test.each(formats)(
  "recover stops only the rental that was lost under format %s, and the fleet then rolls within its bounds",
  async (format) => {
    const { stack, simulator, program } = await open(format);
    const held = stack.rentalIds();
    expect(await cli(stack, ["recover", "--yes"])).toMatchObject({ code: 0 });
    expect(stack.billingIds()).toEqual(held);
    expect(stack.pendingCreates()).toEqual([]);

    const since = simulator.now();
    stack.write("index.js", program.replace("count: 3", "count: 2, generation: 2"));
    await stack.passes("up");
    expect(extremes(simulator.ledger(), since)).toEqual({ mostRented: 3, fewestServing: 2 });
    stack.expectPosts(2);
    stack.expectBilling(2);
  },
);
