import { expect, test } from "vitest";
import { cli, cliJson } from "../support/cli";
import { newCloudStack } from "../support/cloud";
import { L4, POST, WORKERS } from "../support/pendra";
import { killBeforePostRents, killInPost, newStack, urnOf } from "../support/stack";

const MINUTE = 60_000;

/** Does some work with the clock of every Node.js process set wrong. */
async function withClockOff(stack, ms, work) {
  stack.write(
    "skew.js",
    `const Real = Date;
    globalThis.Date = class extends Real {
      constructor(...args) { super(...(args.length > 0 ? args : [Date.now()])); }
      static now() { return Real.now() + ${ms}; }
    };`,
  );
  stack.env.NODE_OPTIONS = `--require ${JSON.stringify(`${stack.folder}/skew.js`)}`;
  await work();
  delete stack.env.NODE_OPTIONS;
}

test.each([
  ["10 minutes slow", -10 * MINUTE],
  ["an hour fast", 60 * MINUTE],
])("a rental that is still booting is taken back, though the killed run's clock was %s", async (_, ms) => {
  const { stack, simulator } = await newStack();
  await stack.program("").passes("up");
  simulator.nextBoot({ stall: "boot" });
  await withClockOff(stack, ms, () => killInPost(stack.gpu()));

  // It connects only after the next run has looked for it.
  simulator.onRequest = ({ route }) => route === WORKERS && setTimeout(() => simulator.release(), 1500);
  await stack.passes("up");
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test("a POST that rented nothing is settled, though the killed run's clock was an hour fast", async () => {
  const { stack, simulator } = await newStack();
  await withClockOff(stack, 60 * MINUTE, () => killBeforePostRents(stack.gpu()));
  await stack.passes("up");
  expect(simulator.ledger()).toHaveLength(1);
  stack.expectBilling(1);
});

test("on a stand-in for Pulumi Cloud, an import doesn't spend a killed run's claim", async () => {
  const { stack } = await newCloudStack();
  const lost = await killInPost(stack.gpu());
  const resources = ["a", "b"].map((name) => ({ type: "test:index:Group", name, component: true }));
  stack.write("import.json", JSON.stringify({ resources }));
  const flags = ["--yes", "--skip-preview", "--protect=false", "--generate-code=false"];
  await stack.run("pulumi", "import", "--file", "import.json", ...flags);

  await stack.passes("up");
  expect(stack.billingIds()).toEqual([lost]);
  stack.expectBilling(1);
});

test.each([
  ["a file backend", newStack],
  ["a stand-in for Pulumi Cloud", newCloudStack],
])("on %s, an up that targets other resources doesn't spend a killed run's claim", async (_, open) => {
  const { stack } = await open();
  const lost = await killInPost(stack.gpu());
  stack.program(`group("a"); group("b"); new pendra.RentedGpu("gpu", GPU);`);
  await stack.passes("up", ...["a", "b"].flatMap((name) => ["--target", urnOf(name, "test:index:Group")]));

  await stack.passes("up");
  expect(stack.billingIds()).toEqual([lost]);
  stack.expectBilling(1);
});

test("the advice of status works for a rental whose POST got a 504", async () => {
  const { stack, simulator } = await newStack({ listLagMs: 600_000 });
  simulator.nextBoot({ stall: "boot" });
  simulator.inject({ on: POST, afterEffect: true, status: 504 });
  await stack.gpu().fails("up");
  simulator.listLagMs = 0;
  simulator.release();
  simulator.advance(MINUTE);

  const { code, json } = await cliJson(stack, "status");
  expect(code).toBe(1);
  expect(json.problems).toContainEqual(
    expect.objectContaining({
      rentalId: simulator.ledger()[0].id,
      detail: expect.stringContaining("recover"),
    }),
  );
  expect(await cli(stack, ["recover", "--yes"])).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([]);
  await stack.passes("up");
  stack.expectBilling(1);
});

test("status has a problem when up would rent again for a GPU with an expiry that failed its wait", async () => {
  const { stack, simulator } = await newStack();
  simulator.nextBoot({ stall: "download" });
  await stack.gpu(`expireAfter: "1h"`, `customTimeouts: { create: "2s" }`).fails("up");
  expect(simulator.ledger()).toMatchObject([{ status: "stopped", startedAt: expect.any(Number) }]);
  simulator.advance(120 * MINUTE);

  expect(await cliJson(stack, "status")).toMatchObject({
    code: 1,
    json: { problems: [{ resource: "gpu" }] },
  });
  await stack.gpu(`expireAfter: "1h"`).passes("up");
  stack.expectPosts(2);
  expect(await cliJson(stack, "status")).toMatchObject({ code: 0 });
});

test("cost doesn't count a stranger's booting lookalike as the stack's, for a pending create", async () => {
  const { stack, simulator } = await newStack({ boot: { stall: "boot" } });
  await killBeforePostRents(stack.gpu());
  simulator.rent({ ...L4, name: "theirs" });
  expect(await cli(stack, ["cost", "--max-increase", "0"])).toMatchObject({ code: 1 });
});
