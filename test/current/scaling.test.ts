import { describe, expect, test } from "vitest";
import { fleet, gpu, ref, secret, stackIn } from "../support/front-ends";
import { extremes } from "../support/ledger";
import { DELETE, POST, RENTAL_ONLY } from "../support/pendra";
import { CLOSED, loadFor, LOG, SCALE, scaled } from "../support/scaling";
import { killInPost, newStack, until } from "../support/stack";

const OTHER_MODEL = "qwen3.6:27b";
const storedSize = (stack) => stack.state().find(({ type }) => type.endsWith(":FleetSize")).outputs.size;

/** A stack whose scaled fleet has one GPU, or as many as `gpus`, under a load that needs them. */
async function busyFleet(frontEnd, gpus = 1, properties = {}) {
  const { stack, simulator } = await stackIn(frontEnd);
  await stack.declare({ chat: fleet({ count: gpus, drainSeconds: 0, ...properties }) }).passes("up");
  const traffic = loadFor(simulator, gpus);
  return { stack: stack.declare({ chat: scaled(properties) }), simulator, traffic };
}

describe.each(["dynamic", "YAML"])("%s", (frontEnd) => {
  test("a fleet follows a rise and a fall, and holds its size while the log is down", async () => {
    const { stack, simulator } = await stackIn(frontEnd);
    await stack.declare({ chat: scaled({ models: secret(["qwen3.5:4b"]) }) }).passes("up");
    stack.expectBilling(1);

    loadFor(simulator, 3);
    expect(await stack.passes("preview")).toMatch(
      /3 GPUs \(bounds 1 to 4\): .* slots busy[^]*\+ 4 to create/,
    );
    await stack.passes("up");
    stack.expectBilling(3);
    expect(stack.outputs().chat).toMatchObject({ size: 3, workerIds: { length: 3 } });
    expect(JSON.stringify(stack.state())).not.toContain("qwen3.5:4b");
    await stack.passes("up", "--expect-no-changes", "--refresh");

    loadFor(simulator, 1);
    simulator.inject({ on: LOG, status: 400, times: Infinity });
    expect(await stack.passes("up", "--expect-no-changes")).toMatch(
      /warning: 3 GPUs .*the load can't be seen/,
    );
    stack.expectBilling(3);
    simulator.clearFaults();
    await stack.passes("up");
    expect(stack.billingIds()).toEqual([simulator.ledger()[0].id]);
    stack.expectPosts(3);
  });

  test("count, scale and a rename replace no member, and commands with no check read no load", async () => {
    const { stack, simulator } = await busyFleet(frontEnd, 2);
    // A fleet that looked new would start at its min.
    simulator.inject({ on: LOG, status: 400, times: Infinity });
    expect(await stack.passes("up")).toContain("2 GPUs (bounds 1 to 4): the load can't be seen");
    expect(await stack.declare({ talk: scaled() }).fails("preview")).toContain("may be taking over");
    const aliases = [
      frontEnd === "YAML" ? "urn:pulumi:dev::test::pendra:index:GpuFleet::chat" : { name: "chat" },
    ];
    expect(await stack.declare({ talk: scaled({}, { aliases }) }).passes("up")).toContain("2 GPUs");
    simulator.clearFaults();

    loadFor(simulator, 4);
    const reads = simulator.received(LOG).length;
    await stack.passes("up", "--target", "**pendra:**::talk-0");
    await stack.passes("refresh", "--run-program");
    expect(stack.outputs().talk.size).toBe(2);
    await stack.run("pulumi", "destroy", "--run-program", "--preview-only");
    expect(simulator.received(LOG)).toHaveLength(reads);

    await stack.declare({ talk: fleet({ count: 2, drainSeconds: 0 }) }).passes("up");
    expect(stack.outputs().talk.size).toBe(2);
    stack.expectPosts(2);
    expect(simulator.received(DELETE)).toEqual([]);
    // Left out before it has a size, it must not be taken for a fleet of none.
    stack.declare({ talk: scaled() });
    expect(await stack.fails("up", "--exclude", "**:FleetSize::talk")).toContain("has no size");
    stack.expectBilling(2);
  });

  test("a fleet's lost rental is taken back by a member that is declared late, or stopped at size 0", async () => {
    const { stack } = await stackIn(frontEnd);
    const program = (scale) => ({
      first: gpu({ models: [] }),
      other: scaled({ models: [OTHER_MODEL] }),
      chat: scaled({ scale }),
    });
    await stack.declare(program(CLOSED)).passes("up");
    expect(stack.outputs()).toMatchObject({ other: { size: 1 }, chat: { size: 0, workerIds: [] } });

    await killInPost(stack.declare(program(SCALE)));
    await stack.declare(program(CLOSED)).passes("up");
    stack.expectBilling(2);

    const lost = await killInPost(stack.declare(program(SCALE)));
    await stack.passes("up");
    expect(stack.billingIds()).toContain(lost);
    stack.expectBilling(3);
    stack.expectPosts(4);

    await stack.declare({ chat: scaled({ scale: CLOSED }) }).passes("up");
    stack.expectBilling(0);
    await stack.passes("destroy", "--run-program");
    expect(stack.state()).toEqual([]);
  });

  test("mistakes are errors at preview, also at size 0", async () => {
    const { stack, simulator } = await stackIn(frontEnd, structuredClone(RENTAL_ONLY));
    const window = { during: "* 25 * * *", timeZone: "UTC", min: 2 };
    for (const [chat, error] of [
      [scaled(), /scale can't work with this key.*Usage & workers/],
      [scaled({ count: 2 }), "set exactly one of count"],
      [scaled({ scale: { ...SCALE, schedule: [window] } }), "must be a cron expression"],
      [scaled({ scale: CLOSED, models: ["qwen3.5:4"] }), "qwen3.5:4b"],
      [scaled({ scale: CLOSED }, { protect: true }), "with the protect option"],
      [scaled({ scale: CLOSED }, { retainOnDelete: true }), "with the retainOnDelete option"],
    ])
      expect(await stack.declare({ chat }).fails("preview")).toMatch(error);

    await stack.declare({ chat: scaled({ scale: { min: 2, max: 2 } }) }).passes("up");
    stack.expectBilling(2);
    expect(simulator.received(LOG)).toEqual([]);
  });
});

test("a fleet that is killed while it grows counts the lost GPU's requests, and takes it back", async () => {
  const { stack, simulator } = await busyFleet("dynamic");
  loadFor(simulator, 3);
  const lost = await killInPost(stack);
  await until(() => simulator.ledger()[1].readyAt);
  loadFor(simulator, 3);
  await stack.passes("up");
  expect(stack.billingIds()).toContain(lost);
  stack.expectBilling(3);
  stack.expectPosts(3);
});

test("a fleet that is killed while it shrinks holds what it has in doubt, and then goes on", async () => {
  const { stack, simulator } = await busyFleet("dynamic", 3);
  loadFor(simulator, 1);
  simulator.inject({ on: DELETE, breaks: "silence", times: Infinity });
  const up = stack.begin("up");
  await until(() => simulator.received(DELETE).length > 0);
  up.killAll();
  await up.finished;
  await stack.unlock();
  simulator.clearFaults();
  expect(storedSize(stack)).toBe(1);

  simulator.inject({ on: LOG, status: 400, times: Infinity });
  await stack.passes("up");
  stack.expectBilling(3);
  simulator.clearFaults();
  await stack.passes("up");
  stack.expectBilling(1);
  stack.expectPosts(3);
});

test.each([409, 402])("a %i stops a fleet growing, and the next up goes on", async (status) => {
  const { stack, simulator } = await busyFleet("dynamic");
  const traffic = loadFor(simulator, 3);
  simulator.inject({ on: POST, status, times: Infinity });
  await stack.fails("up");
  stack.expectBilling(1);
  expect(storedSize(stack)).toBe(3);
  simulator.clearFaults();
  await stack.passes("up");
  stack.expectBilling(3);
  expect(traffic).toMatchObject({ cutOff: 0, unserved: 0 });
});

test("a fleet that is renamed with no alias counts its old GPUs' load until an up succeeds", async () => {
  const { stack, simulator } = await busyFleet("dynamic", 3);
  simulator.inject({ on: POST, status: 409, times: Infinity });
  await stack.declare({ talk: scaled() }).fails("up");
  simulator.clearFaults();
  await stack.passes("up");
  expect(stack.billingIds()).toEqual(
    simulator
      .ledger()
      .slice(3)
      .map(({ id }) => id)
      .sort(),
  );
  stack.expectBilling(3);

  // From then on, what another GPU of the stack serves isn't this fleet's load.
  await stack.declare({ talk: scaled(), other: gpu() }).passes("up");
  expect(stack.state().find(({ type }) => type.endsWith(":FleetSize")).inputs.__newAfter ?? null).toBeNull();
});

test("a fleet grows and shrinks during rollouts, within maxSurge", async () => {
  const { stack, simulator } = await busyFleet("dynamic", 2);
  const roll = async (gpus, generation) => {
    const [since, traffic] = [simulator.now(), loadFor(simulator, gpus)];
    await stack.declare({ chat: scaled({ maxSurge: 1, generation }) }).passes("up");
    expect(simulator.billing().filter(({ createdAt }) => createdAt >= since)).toHaveLength(gpus);
    expect(traffic.unserved).toBe(0);
    stack.expectBilling(gpus);
    return extremes(simulator.ledger(), since);
  };
  const grown = await roll(4, 2);
  expect(grown.mostRented).toBeLessThanOrEqual(5);
  expect(grown.fewestServing).toBe(2);
  expect(await roll(2, 3)).toEqual({ mostRented: 5, fewestServing: 2 });
});

test("a dependency that fails under --continue-on-error stops no GPU", async () => {
  const { stack } = await newStack();
  const program = (name) =>
    `new pendra.GpuFleet("chat", { ...GPU, name: ${name}, drainSeconds: 0, scale: { min: 2, max: 4 } });`;
  await stack.program(program(`"chat"`)).passes("up");
  const { code, output } = await stack
    .program(program(`new Broken("broken").id`))
    .begin("up", "--continue-on-error").finished;
  expect([code === 0, output]).toEqual([false, expect.stringContaining("It is broken")]);
  stack.expectBilling(2);
});

test("in YAML too, a dependency that fails leaves a scaled fleet's GPUs as they are", async () => {
  const { stack, simulator } = await stackIn("YAML");
  await stack.declare({ chat: scaled() }).passes("up");
  simulator.inject({ on: POST, status: 400 });
  await stack
    .declare({ first: gpu(), chat: scaled({ name: ref("first", "workerId") }) })
    .fails("up", "--continue-on-error");
  stack.expectBilling(1);
});

test("an option that a scaled fleet inherits, or that a transform gives its members, is refused", async () => {
  const { stack } = await newStack();
  const retain = `({ type, props, opts }) => type.endsWith(":RentedGpu") ? { props, opts: { ...opts, retainOnDelete: true } } : undefined`;
  for (const [opts, option] of [
    [`parent: group("group", { protect: true })`, "protect"],
    [`parent: group("group", { retainOnDelete: true })`, "retainOnDelete"],
    [`transforms: [${retain}]`, "retainOnDelete"],
  ]) {
    stack.program(`new pendra.GpuFleet("chat", { ...GPU, scale: { min: 1, max: 2 } }, { ${opts} });`);
    expect(await stack.fails("preview")).toContain(`scale can't be used with the ${option} option`);
  }
});
