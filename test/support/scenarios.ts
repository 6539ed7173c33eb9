import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { FLEET_TYPE, patternFor } from "../../provider/component/names";
import { ROOT } from "../../scripts/engine/install";
import { cli } from "./cli";
import { client, fleet, gpu, ref, secret, stackIn } from "./front-ends";
import { DELETE, POST } from "./pendra";
import { killInPost, until, urnOf } from "./stack";

// What every front end must do alike. Each scenario takes the front end's name.

const storedByClients = (stack) =>
  Object.fromEntries(
    stack
      .state()
      .flatMap(({ type, urn, inputs }) =>
        type === client().type ? [[urn.split("::").at(-1), inputs.input]] : [],
      ),
  );

export const CORE_SCENARIOS = {
  async "a GPU is rented, replaced once its successor serves, and stopped"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    expect(await stack.declare({ gpu: gpu() }).passes("preview")).toContain("Will rent NVIDIA L4 24GB");
    stack.expectPosts(0);
    await stack.passes("up");
    expect(stack.outputs().gpu).toMatchObject({
      workerId: simulator.ledger()[0].workerId,
      status: "running",
      placement: { region: "uk-london" },
      apiOrigin: new URL(simulator.baseUrl).origin,
    });

    await stack.declare({ gpu: gpu({ generation: 2 }) }).passes("up");
    const [first, second] = simulator.ledger();
    expect(first.stoppedAt).toBeGreaterThanOrEqual(second.readyAt);
    expect(stack.outputs().gpu.workerId).toBe(second.workerId);
    stack.expectBilling(1);
    await stack.destroyAll();
  },

  async "after a kill just after the POST, a plain up takes the rental back"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await killInPost(stack.declare({ gpu: gpu() }));
    expect([simulator.billing().length, stack.rentalIds()]).toEqual([1, []]);
    expect(await stack.passes("up")).toContain("has been taken back");
    stack.expectPosts(1);
    stack.expectBilling(1);
  },

  async "a POST with no answer stays in the state, and destroy stops its rental"(frontEnd) {
    // A key that can't read workers has no proof of whose the rental is, until it is given that permission.
    const keys = { pdr_sk_blind: { permissions: ["gpu_rental"] } };
    const { stack, simulator } = await stackIn(frontEnd, { keys });
    simulator.inject({ on: POST, afterEffect: true, status: 504 });
    expect(await stack.declare({ gpu: gpu() }).fails("up")).toContain("The stack's state keeps the request");
    expect(stack.state().filter(({ id }) => id?.startsWith("unanswered"))).toHaveLength(1);
    expect(stack.billingIds()).toHaveLength(1);
    simulator.keys.pdr_sk_blind = {};
    await stack.destroyAll();
    stack.expectPosts(1);
  },
};

export const SCENARIOS = {
  ...CORE_SCENARIOS,

  async "refresh and a second up change nothing, and a new setting keeps the GPU"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await stack.declare({ gpu: gpu() }).passes("up");
    await stack.passes("refresh", "--expect-no-changes");
    await stack.passes("up", "--expect-no-changes");
    expect(await stack.declare({ gpu: gpu({ drainSeconds: 5 }) }).passes("up")).toContain("1 updated");
    stack.expectPosts(1);
    expect(simulator.received(DELETE)).toEqual([]);
  },

  async "recover stops what a killed run lost"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await killInPost(stack.declare({ gpu: gpu() }));
    const { code, output } = await cli(stack, ["recover", "--yes"]);
    expect(code, output).toBe(0);
    expect(simulator.ledger()).toMatchObject([{ stoppedBy: "api" }]);
    expect(stack.pendingCreates()).toEqual([]);
  },

  async "a replacement that fails to boot leaves the old GPU serving"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await stack.declare({ gpu: gpu() }).passes("up");
    const serving = stack.billingIds();
    stack.declare({ gpu: gpu({ generation: 2 }) });
    for (const flags of [[], ["--continue-on-error"]]) {
      simulator.nextBoot({ failure: "The disk is broken" });
      const output = await stack.fails("up", ...flags);
      expect(output).toContain("The disk is broken");
      expect(output).not.toContain("resource monitor");
      expect(stack.billingIds()).toEqual(serving);
    }
    simulator.inject({ on: POST, status: 402 });
    await stack.fails("up", "--continue-on-error");
    expect(stack.billingIds()).toEqual(serving);
    stack.expectBilling(1);
    await stack.destroyAll();
  },

  async "with --continue-on-error, a GPU that fails changes nothing that depends on it, and other GPUs finish"(
    frontEnd,
  ) {
    const { stack, simulator } = await stackIn(frontEnd);
    const program = (generation, others = {}) => ({
      a: gpu({ generation }),
      byOutput: client([generation, ref("a", "inferenceUrl")]),
      byOption: client(generation, { dependsOn: [ref("a")] }),
      b: gpu({ models: ref("a", "models") }, { deleteBeforeReplace: true }),
      ...others,
    });
    await stack.declare(program(1)).passes("up");
    const [serving, stored] = [stack.billingIds(), storedByClients(stack)];
    expect(stored).toEqual({ byOutput: [1, simulator.baseUrl], byOption: 1 });

    // The successor of `a` is stopped in its boot, and the fleet's boots end well after that has been reported.
    simulator.nextBoot(...Array(3).fill({ stall: "boot" }));
    const others = { chat: fleet({ count: 2 }), later: client(0, { dependsOn: [ref("chat")] }) };
    const up = stack.declare(program(2, others)).begin("up", "--continue-on-error");
    await until(() => simulator.ledger().length === 5);
    simulator.stop(simulator.ledger().findLast(({ name }) => name.includes("-a-")).id);
    await until(() => up.output.includes("didn't become ready"));
    await sleep(2000);
    simulator.release();
    const { code, output } = await up.finished;
    expect(code, output).not.toBe(0);
    expect(storedByClients(stack), output).toEqual({ ...stored, later: 0 });
    expect(stack.billingIds()).toEqual(expect.arrayContaining(serving));
    stack.expectBilling(4);
  },

  async "a GPU that --target or --exclude keeps from being created is never given to a dependant"(frontEnd) {
    const { stack } = await stackIn(frontEnd);
    const program = (count) => ({
      chat: fleet({ count }),
      app: client([count, ref("chat", "workerIds")]),
      lone: client(count),
    });
    await stack.declare(program(1)).passes("up");
    const { app } = storedByClients(stack);
    stack.declare(program(2));
    // The engine refuses this in Node.js. The plugin can only warn, and hold the dependant's inputs.
    const output = await stack[frontEnd === "dynamic" ? "fails" : "passes"]("up", "--target", "**::app");
    expect(output).toMatch(/app'? depends on ('.*::chat-1'|a GPU that this command doesn't create)/);
    await stack.passes("up", "--target", "**::lone");
    await stack.passes("up", "--exclude", "**pendra:**::chat*", "--exclude-dependents");
    expect(storedByClients(stack)).toEqual({ app, lone: 2 });
    stack.expectPosts(1);
  },

  async "the manual's names for a GPU and a fleet work with --target, --replace and --exclude"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    const manual = readFileSync(join(ROOT, "docs/reference.md"), "utf8");
    const [inference, chat] = [urnOf("inference"), urnOf("chat", FLEET_TYPE)].map((urn) => {
      expect(manual).toContain(patternFor(urn));
      return patternFor(urn).slice(1, -1);
    });
    const billing = () =>
      simulator
        .billing()
        .map(({ name }) => name.slice("test-dev-".length, -9))
        .sort();
    stack.declare({
      inference: gpu(),
      chat: fleet({ count: 2 }),
      other: gpu(),
      chatApp: client(ref("other", "workerId")),
    });
    await stack.passes("up", "--target", inference, "--target", chat);
    expect([billing(), storedByClients(stack)]).toEqual([["chat-0", "chat-1", "inference"], {}]);
    await stack.passes("up", "--replace", inference, "--replace", chat);
    stack.expectPosts(7);
    await stack.passes("destroy", "--exclude", inference, "--exclude", chat);
    expect(billing()).toEqual(["chat-0", "chat-1", "inference"]);
    await stack.passes("destroy", "--target", chat);
    expect(billing()).toEqual(["inference"]);
    await stack.passes("destroy", "--target", inference);
    expect([billing(), stack.rentalIds()]).toEqual([[], []]);
  },

  async "Ctrl-C ends the renting, and every GPU is in the state"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd, { rentIntervalSeconds: 5 });
    const up = stack.declare({ fleet: fleet({ count: 4 }) }).begin("up");
    await until(() => /rent queue/.test(up.output));
    up.interrupt();
    const { code, output } = await up.finished;
    expect(code).not.toBe(0);
    expect(output).not.toContain("connection is closing");
    // Pulumi tells a plugin of the Ctrl-C, and not a dynamic provider.
    expect(simulator.ledger().length).toBeLessThanOrEqual(frontEnd === "dynamic" ? 2 : 1);
    stack.expectBilling(simulator.ledger().length);
  },

  async "with only the CLI killed, the provider rents nothing more and exits"(frontEnd) {
    const { stack } = await stackIn(frontEnd, { rentIntervalSeconds: 5 });
    const up = stack.declare({ fleet: fleet({ count: 3 }) }).begin("up");
    await until(() => /rent queue/.test(up.output));
    up.killAlone();
    await until(() => !up.hasSurvivingProvider);
    stack.expectPosts(1);
    stack.expectBilling(1);
  },

  async "a dead GPU is replaced by a plain up, and so is one that --replace names"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await stack.declare({ gpu: gpu() }).passes("up");
    simulator.stop(stack.billingIds()[0]);
    await stack.passes("up");
    await stack.passes("up", "--replace", stack.outputs().gpu.rentalUrn);
    stack.expectPosts(3);
    stack.expectBilling(1);
    expect(stack.outputs().gpu.workerId).toBe(simulator.billing()[0].workerId);
  },

  async "a rollout keeps to maxSurge, and never has fewer serving"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await stack.declare({ fleet: fleet({ count: 3, maxSurge: 1 }) }).passes("up");
    const counts = [];
    simulator.onRequest = () => {
      const billing = simulator.billing();
      counts.push({ live: billing.length, ready: billing.filter(({ readyAt }) => readyAt).length });
    };
    await stack.declare({ fleet: fleet({ count: 3, maxSurge: 1, generation: 2 }) }).passes("up");
    expect(Math.max(...counts.map(({ live }) => live))).toBe(4);
    expect(Math.min(...counts.map(({ ready }) => ready))).toBe(3);
    stack.expectPosts(6);
    stack.expectBilling(3);
    const { workerIds, pricePerHourGbp } = stack.outputs().fleet;
    expect(workerIds.toSorted()).toEqual(
      simulator
        .billing()
        .map(({ workerId }) => workerId)
        .sort(),
    );
    expect(pricePerHourGbp).toBe(3.45);
  },

  async "an expired GPU is stopped by the next up, and stays stopped"(frontEnd) {
    const { stack } = await stackIn(frontEnd);
    await stack.declare({ gpu: gpu({ expireAfter: "1s" }) }).passes("up");
    await sleep(2000);
    await stack.passes("up");
    stack.expectBilling(0);
    expect(stack.outputs().gpu.status).toBe("stopped");
    await stack.passes("up", "--expect-no-changes");
    stack.expectPosts(1);
  },

  async "a secret is in no log and no plain state"(frontEnd) {
    const key = "pdr_sk_marker";
    const { stack } = await stackIn(frontEnd, { keys: { [key]: {} } });
    delete stack.env.PENDRA_API_KEY;
    await stack.run("pulumi", "config", "set", "--secret", "pendra:apiKey", key);
    const hidden = { tierId: secret("uk_region"), name: secret("hush-hush") };
    stack.declare({ gpu: gpu(hidden), fleet: fleet({ ...hidden, count: 1 }) });
    const seen = [await stack.passes("preview", "--diff"), await stack.passes("up", "--diff")];
    stack.expectBilling(2);
    seen.push(await stack.passes("refresh", "--diff"), readFileSync(stack.stateFile, "utf8"));
    seen.push(await stack.destroyAll());
    expect(seen.join("\n")).not.toMatch(/pdr_sk_marker|uk_region|uk-london|hush-hush/);
  },

  async "bad input gets an error that names the cause, and nothing is rented"(frontEnd) {
    const { stack } = await stackIn(frontEnd);
    for (const [resource, error] of [
      [gpu({ expireAfter: "soon" }), "expireAfter must be a duration from a second to a year"],
      [gpu({ tierId: "uk_regoin" }), "uk_region"],
      [fleet({ count: -1 }), "count must be a whole number from 0 to 500, not -1"],
      [fleet({ count: 1 }, { ignoreChanges: ["count"] }), "count is the fleet's own"],
    ]) {
      const output = await stack.declare({ bad: resource }).fails("up");
      expect(output).toContain(error);
      expect(output).not.toContain("connection is closing");
    }
    await stack.run("pulumi", "config", "set", "--plaintext", "pendra:apiKey", stack.env.PENDRA_API_KEY);
    expect(await stack.declare({ gpu: gpu() }).fails("up")).toContain(
      "pendra:apiKey is stored in plain text",
    );
    stack.expectPosts(0);
  },

  async "protect, deleteBeforeReplace and an alias act on the GPU"(frontEnd) {
    const { stack, simulator } = await stackIn(frontEnd);
    await stack.declare({ gpu: gpu({}, { protect: true }) }).passes("up");
    await stack.fails("destroy");
    const aliases = [{ name: "gpu" }];
    await stack.declare({ renamed: gpu({}, { aliases }) }).passes("up");
    stack.expectPosts(1);
    await stack.declare({ renamed: gpu({ generation: 2 }, { deleteBeforeReplace: true }) }).passes("up");
    const [first, second] = simulator.ledger();
    expect(first.stoppedAt).toBeLessThanOrEqual(second.createdAt);
    stack.expectBilling(1);
  },
};
