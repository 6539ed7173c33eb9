import { describe, expect, test } from "vitest";
import { cli, cliJson } from "../support/cli";
import { newCloudStack, StackOnCloud, USER } from "../support/cloud";
import { extremes } from "../support/ledger";
import { L4 } from "../support/pendra";
import { killInPost, until } from "../support/stack";

const fleet = (generation) =>
  `new pendra.GpuFleet("fleet", { ...GPU, count: 3, maxSurge: 1, generation: ${generation} });`;

describe.each([
  ["with journaling", true, "journalentries"],
  ["without journaling", false, "checkpoint"],
])("on a stand-in for Pulumi Cloud, %s", (_, journal, saves) => {
  test("up takes back a rental that a kill lost, and recover stops one", async () => {
    const { stack, cloud } = await newCloudStack({ journal });
    const first = await killInPost(stack.gpu());
    await stack.passes("up");
    expect(stack.outputs().id).toBe(first);
    stack.expectPosts(1);

    await killInPost(stack.gpu("generation: 2"));
    expect(stack.billingIds()).toHaveLength(2);
    expect(await cli(stack, ["recover", "--yes"])).toMatchObject({ code: 0 });
    expect(stack.billingIds()).toEqual([first]);
    expect(stack.pendingCreates()).toEqual([]);
    await stack.destroyAll();

    const patches = cloud.calls.filter(({ method }) => method === "PATCH");
    expect([...new Set(patches.map(({ path }) => path.split("/").at(-1)))]).toEqual([saves]);
  });

  test("a rollout keeps within its bounds, across a kill", async () => {
    const { stack, simulator } = await newCloudStack({ journal, rentIntervalSeconds: 0 });
    await stack.program(fleet(1)).passes("up");
    const [old, since] = [stack.billingIds(), simulator.now()];

    simulator.nextBoot({}, { stall: "download" });
    const up = stack.program(fleet(2)).begin("up");
    await until(() => /Readiness fleet-1 creating .*downloading/.test(up.output) || !up.isRunning);
    up.killAll();
    await stack.unlock();
    simulator.release();
    await stack.passes("up");

    expect(extremes(simulator.ledger(), since)).toEqual({ mostRented: 4, fewestServing: 3 });
    expect(stack.billingIds().filter((id) => old.includes(id))).toEqual([]);
    stack.expectPosts(6);
    stack.expectBilling(3);
  });
});

test("on the stand-in, recover refuses while an update runs", async () => {
  const { stack, simulator } = await newCloudStack({ latencyMs: 20 });
  await killInPost(stack.gpu());
  simulator.nextBoot({ stall: "download" });
  const up = stack
    .program(`for (const name of ["gpu", "second"]) new pendra.RentedGpu(name, GPU);`)
    .begin("up");
  await until(() => simulator.ledger().length === 2 || !up.isRunning);

  expect(await cli(stack, ["recover", "--yes"])).toMatchObject({ code: 2 });
  simulator.release();
  expect(await up.finished).toMatchObject({ code: 0 });
  stack.expectPosts(2);
  stack.expectBilling(2);
});

test("on the stand-in, --all reads every organisation's stacks, on every page", async () => {
  const { stack, simulator, cloud } = await newCloudStack();
  cloud.addStack(`${USER}/unrelated/dev`);
  const theirs = new StackOnCloud(simulator, cloud).link();
  await theirs.run("pulumi", "stack", "init", "acme/dev");
  await theirs.gpu(`expireAfter: "1h"`).passes("up");
  const [{ id: held }] = simulator.ledger();
  await killInPost(theirs.gpu(`expireAfter: "1h", generation: 2`));
  await stack.gpu().passes("up");

  expect(await cli(stack, ["recover", "--all", "--yes"])).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([held, stack.outputs().id].sort());

  // The two stacks have the same name and URNs.
  expect((await cli(stack, ["status"])).output).not.toContain("orphan");

  const orphan = simulator.rent({ ...L4, name: "by-hand" });
  expect(await cliJson(stack, "orphans", "--all")).toMatchObject({
    code: 1,
    json: { orphans: [{ id: orphan }] },
  });

  simulator.advance(2 * 3_600_000);
  expect(await cli(stack, ["reap", "--all", "--yes"])).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([orphan, stack.outputs().id].sort());
});
