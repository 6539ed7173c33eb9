import { describe, expect, test } from "vitest";
import { cli } from "../support/cli";
import { fleet, stackIn } from "../support/front-ends";
import { extremes } from "../support/ledger";
import { DELETE } from "../support/pendra";
import { stackWithPredecessor } from "../support/stack";

const KEPT = /\bkeep|\bkept/i;

const servingIds = (simulator) =>
  simulator
    .billing()
    .filter(({ readyAt, workerStatus }) => readyAt && workerStatus === "healthy")
    .map(({ id }) => id);

async function servingFleet(frontEnd, inputs) {
  const { stack, simulator } = await stackIn(frontEnd, { rentIntervalSeconds: 0 });
  const change = (changes) => stack.declare({ chat: fleet({ ...inputs, ...changes }) });
  await change({}).passes("up");
  const member = (index) => simulator.billing().find(({ name }) => name.includes(`-chat-${index}-`));
  const members = Array.from({ length: inputs.count }, (_, index) => member(index));
  return { stack, simulator, change, members, since: simulator.now() };
}

async function expectPreviewAndCostToKeep(stack) {
  const preview = await stack.passes("preview");
  expect(preview).toMatch(KEPT);
  expect(preview).not.toContain("Will rent");
  expect(await cli(stack, ["cost", "--max-increase", "0"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(KEPT),
  });
}

/** A rollout of four whose new workers each went offline soon after they were ready. Two ups have failed. */
async function haltedRollout(frontEnd) {
  const rollout = await servingFleet(frontEnd, { count: 4, maxSurge: 1 });
  const { stack, simulator, change, members } = rollout;
  const setNewWorkers = (status) => {
    for (const { workerId, readyAt } of simulator.ledger().slice(4))
      if (readyAt) simulator.setWorkerStatus(workerId, status);
  };
  simulator.onRequest = ({ route }) => route === DELETE && setNewWorkers("offline");
  expect(await change({ generation: 2 }).fails("up")).toMatch(/chat-0[^]*--replace/);
  setNewWorkers("offline");
  await stack.fails("up");
  simulator.onRequest = undefined;

  expect(servingIds(simulator).sort()).toEqual(
    members
      .slice(1)
      .map(({ id }) => id)
      .sort(),
  );
  stack.expectPosts(6);
  stack.expectBilling(5);
  return { ...rollout, setNewWorkers };
}

function expectRolled({ stack, simulator, members, since }) {
  expect(servingIds(simulator)).toHaveLength(4);
  expect(members.filter(({ id }) => stack.billingIds().includes(id))).toEqual([]);
  expect(extremes(simulator.ledger(), since).mostRented).toBe(5);
  stack.expectBilling(4);
}

describe.each(["dynamic", "YAML"])("%s", (frontEnd) => {
  test("a rollout whose new GPUs die halts, and goes on once they have been offline long enough to replace", async () => {
    const rollout = await haltedRollout(frontEnd);
    const { stack, simulator } = rollout;
    let fewestServing = Infinity;
    simulator.onRequest = () => (fewestServing = Math.min(fewestServing, servingIds(simulator).length));
    simulator.advance(16 * 60_000);

    // Once the faults have stopped, two ups reach the program's state.
    await stack.begin("up").finished;
    await stack.passes("up");
    expectRolled(rollout);
    expect(fewestServing).toBe(3);
    stack.expectPosts(10);
  });

  test.each(["offline", "unhealthy"])(
    "a fleet that shrinks keeps a healthy GPU in place of one that is %s, and rents nothing",
    async (status) => {
      const { stack, simulator, change, members } = await servingFleet(frontEnd, { count: 3 });
      simulator.setWorkerStatus(members[0].workerId, status);
      await expectPreviewAndCostToKeep(change({ count: 1 }));
      await stack.passes("up");

      stack.expectPosts(3);
      stack.expectBilling(1);
      expect(servingIds(simulator)).toHaveLength(1);
      expect(stack.outputs().chat.workerIds).toEqual([simulator.billing()[0].workerId]);
      await stack.passes("up", "--expect-no-changes");
    },
  );

  test("a rollout that fails to boot is reverted with no POST, while boots still fail", async () => {
    const { stack, simulator, change, members } = await servingFleet(frontEnd, { count: 2, maxSurge: 1 });
    simulator.boot = { failure: "No CUDA driver" };
    await change({ models: ["qwen3.6:27b"] }).fails("up");
    stack.expectPosts(3);

    await expectPreviewAndCostToKeep(change({}));
    await stack.passes("up");
    stack.expectPosts(3);
    expect(stack.billingIds()).toEqual(members.map(({ id }) => id).sort());
    expect(stack.outputs().chat.workerIds).toEqual(members.map(({ workerId }) => workerId));
    await stack.passes("up", "--expect-no-changes");
    await stack.destroyAll();
  });

  test("preview warns once of a dropped model that has had a request in the last hour", async () => {
    const { stack, simulator, change, members } = await servingFleet(frontEnd, { count: 2 });
    const warnings = async () =>
      (await stack.passes("preview")).split("Diagnostics:")[1]?.match(/warning: .*qwen3\.5:4b/g) ?? [];
    simulator.logRequests(members[1].workerId);

    change({ models: ["qwen3.6:27b"] });
    expect(await warnings()).toHaveLength(1);
    change({ models: ["qwen3.5:4b", "qwen3.6:27b"] });
    expect(await warnings()).toEqual([]);
    simulator.advance(61 * 60_000);
    change({ models: ["qwen3.6:27b"] });
    expect(await warnings()).toEqual([]);
  });
});

test("a halted rollout goes on with the GPUs that it has, once they serve again", async () => {
  const rollout = await haltedRollout("dynamic");
  rollout.setNewWorkers("healthy");
  await rollout.stack.passes("up");
  expectRolled(rollout);
  rollout.stack.expectPosts(8);
});

test("a fleet that shrinks gives up no healthy GPU for an offline one that whenOffline keeps", async () => {
  const { simulator, change, members } = await servingFleet("dynamic", { count: 2, whenOffline: "keep" });
  simulator.setWorkerStatus(members[0].workerId, "offline");
  expect(await change({ count: 1 }).fails("up")).toContain("chat-0");
  expect(servingIds(simulator)).toEqual([members[1].id]);
});

test("an old GPU is kept while its successor's worker lacks the model", async () => {
  const { stack, simulator, old, successor } = await stackWithPredecessor();
  simulator.setWorkerModels(successor.workerId, []);
  await stack.fails("up");
  expect(stack.billingIds()).toContain(old.id);

  simulator.setWorkerModels(successor.workerId);
  await stack.passes("up");
  expect(stack.billingIds()).toEqual([successor.id]);
});

test("a fleet that drops a model in use is warned of it, also as it grows, and not for a canary", async () => {
  const { stack, simulator } = await stackIn("dynamic");
  await stack.declare({ chat: fleet({ count: 2, models: ["qwen3.5:4b"] }) }).passes("up");
  simulator.logRequests(simulator.billing()[0].workerId);
  const preview = (inputs) => stack.declare({ chat: fleet({ count: 3, ...inputs }) }).passes("preview");
  const models = ["qwen3.6:27b"];
  expect(await preview({ models })).toContain("This change drops qwen3.5:4b");
  expect(await preview({ models: ["qwen3.5:4b"], next: { count: 1, models } })).not.toContain("drops");
});
