import { expect, test } from "vitest";
import { DELETE, L4, POST } from "../support/pendra";
import { killInPost, newStack, READINESS, servingStack, Stack, until, urnOf } from "../support/stack";

const BROKEN = { failure: "No CUDA driver" };

test("a fleet's old GPUs are kept if a successor was ready and has died since", async () => {
  const { stack, simulator } = await newStack();
  const fleet = (generation) =>
    `new pendra.GpuFleet("fleet", { ...GPU, count: 2, generation: ${generation} });`;
  await stack.program(fleet(1)).passes("up");
  simulator.nextBoot({}, { stall: "boot" });
  const up = stack.program(fleet(2)).begin("up");
  await until(
    () => /Readiness fleet-0 created replacement/.test(up.output) && simulator.ledger().length === 4,
  );
  const [first, , successor, second] = simulator.ledger();
  simulator.stop(successor.id);
  simulator.release();

  const { code, output } = await up.finished;
  expect(code).not.toBe(0);
  expect(output).toContain(
    `"fleet-0", its successor, isn't serving (its rental has ended). Rental ${first.id} is still billing.`,
  );
  expect(stack.billingIds()).toEqual([first.id, second.id, simulator.ledger()[1].id].sort());
  stack.expectBilling(3);
});

test("a GPU that is renamed with no alias is kept when the new one is skipped", async () => {
  const { stack, id } = await servingStack();
  await stack
    .program(`new pendra.RentedGpu("renamed", GPU, { dependsOn: [new Broken("broken")] });`)
    .begin("up", "--continue-on-error").finished;
  expect(stack.billingIds()).toEqual([id]);
  stack.expectBilling(1);
});

test("a GPU inside the apply of a GPU that fails is kept", async () => {
  const { stack, simulator } = await newStack();
  const program = (generation) => `
    const outer = new pendra.RentedGpu("outer", { ...GPU, generation: ${generation} });
    outer.workerId.apply(() => new pendra.RentedGpu("inner", GPU));`;
  await stack.program(program(1)).passes("up");
  const before = stack.billingIds();
  simulator.nextBoot(BROKEN);
  expect((await stack.program(program(2)).begin("up", "--continue-on-error").finished).code).not.toBe(0);
  expect(stack.billingIds()).toEqual(before);
  stack.expectBilling(2);
});

test("after a rename by alias, rentalUrn replaces the renamed GPU and not the one that took its name", async () => {
  const { stack, simulator } = await newStack();
  await stack.program(`new pendra.RentedGpu("chat", GPU);`).passes("up");
  await stack.program(`new pendra.RentedGpu("legacy", GPU, { aliases: [{ name: "chat" }] });`).passes("up");
  await stack
    .program(
      `exports.urn = new pendra.RentedGpu("legacy", GPU).rentalUrn; new pendra.RentedGpu("chat", GPU);`,
    )
    .passes("up");
  const [legacy, chat] = simulator.ledger();
  expect(stack.outputs().urn).toBe(urnOf("legacy"));

  simulator.nextBoot(BROKEN);
  await stack.fails("up", "--replace", stack.outputs().urn, "--continue-on-error");
  expect(stack.billingIds()).toEqual([legacy.id, chat.id].sort());
  await stack.passes("up", "--replace", urnOf("legacy"));
  expect(stack.billingIds()).toEqual([chat.id, stack.entry("legacy").id].sort());
  expect(stack.billingIds()).not.toContain(legacy.id);
});

test("the state stays whole when the old GPU has stopped and its successor is refused", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.nextBoot(BROKEN);
  await stack.gpu("generation: 2").fails("up");
  await stack.passes("refresh");
  simulator.stop(id);
  simulator.inject({ on: POST, status: 402 });
  const output = await stack.fails("up", "--continue-on-error");
  expect(output).toContain(`Rental ${id} isn't billing`);
  expect(output).not.toContain("integrity");
  await stack.passes("up");
  stack.expectBilling(1);
});

test("a member that is rented after Ctrl-C, against requirePlacement, is stopped by the next up", async () => {
  const { stack, simulator } = await newStack({ speed: 200, rentIntervalSeconds: 3 });
  simulator.nextBoot({}, { phases: [[null, 400]], placement: { region: "us-east" } });
  stack.program(
    `new pendra.GpuFleet("fleet", { ...GPU, count: 2, requirePlacement: { region: "uk-london" } });`,
  );
  const up = stack.begin("up");
  await until(() => /fleet-1 creating .* rent queue/.test(up.output));
  up.interrupt();
  await up.finished;
  await until(() => simulator.ledger()[1].readyAt);

  expect(await stack.fails("up")).toContain('region = "us-east"');
  expect(simulator.ledger().map(({ status }) => status)).toEqual(["running", "stopped"]);
});

test("429s that outlast the gate's lapse let no more rentals past a Ctrl-C", async () => {
  const { stack, simulator } = await newStack();
  simulator.inject({ on: POST, status: 429, headers: { "retry-after": "38" } });
  const up = stack.program(`new pendra.GpuFleet("fleet", { ...GPU, count: 6 });`).begin("up");
  await until(() => /rent queue: [1-5] s to go/.test(up.output));
  up.interrupt();
  await up.finished;
  expect(simulator.ledger()).toHaveLength(1);
  stack.expectBilling(1);
});

test("a command that targets only one of the two entries says what is left to do", async () => {
  const { stack, simulator } = await servingStack();
  expect(await stack.passes("up", "--target-replace", urnOf("gpu"))).toContain(
    "its outputs still describe the old rental",
  );
  await stack.passes("up");
  expect(stack.outputs()).toMatchObject({ id: simulator.billing()[0].id, status: "running" });

  expect(await stack.passes("destroy", "--target", urnOf("gpu", READINESS))).toContain(
    "name both entries: '**pendra:**::gpu'",
  );
  stack.expectBilling(1);
});

test("a preview that adopts another stack's rental names its worker, and says that both would own it", async () => {
  const { stack, simulator, id } = await servingStack();
  const other = new Stack(simulator).link();
  await other.init();
  const output = await other.gpu(`adoptId: "${id}"`).passes("preview");
  expect(output).toContain(`whose worker is named "${stack.outputs().workerName}"`);
  expect(output).toContain("both will own it");
  stack.expectBilling(1);
});

test("of two entries that hold one rental, the last to go stops it, also under two providers", async () => {
  const { stack, simulator } = await newStack();
  const adoptId = simulator.rent(L4);
  const holder = (name, opts = "") =>
    `new pendra.RentedGpu("${name}", { ...GPU, adoptId: "${adoptId}" }, { ${opts} });`;
  await stack
    .program(holder("a") + holder("b") + holder("c", `provider: new pendra.DynamicProvider("second")`))
    .passes("up");
  await stack.passes("destroy", "--target", "**::a");
  expect(simulator.received(DELETE)).toEqual([]);
  await stack.destroyAll();
});

test("a GPU or a scaled fleet that a failed resource keeps from being declared isn't taken for removed", async () => {
  const { stack } = await newStack();
  const fleet = (opts) => `new pendra.GpuFleet("fleet", { ...GPU, scale: { min: 1, max: 1 } }, { ${opts} });`;
  await stack.program(`new pendra.RentedGpu("gpu", GPU); ${fleet("")}`).passes("up");
  const inApply = `const broken = new Broken("broken"); broken.id.apply(() => void new pendra.RentedGpu("gpu", GPU));`;
  await stack.program(inApply + fleet("")).fails("up", "--continue-on-error");
  stack.expectBilling(2);
  await stack.program(inApply + fleet("dependsOn: [broken]")).fails("up", "--continue-on-error");
  stack.expectBilling(2);
  await stack.program(`new pendra.RentedGpu("renamed", GPU);`).passes("destroy", "--run-program");
  stack.expectBilling(0);
});

test("a GPU that another provider is about to adopt, and fails to, keeps serving", async () => {
  const { stack, id } = await servingStack();
  await stack
    .program(
      `new pendra.RentedGpu("moved", { ...GPU, adoptId: "${id}" }, { provider: new pendra.DynamicProvider("second"), dependsOn: [new Broken("broken")] });`,
    )
    .begin("up", "--continue-on-error").finished;
  expect(stack.billingIds()).toEqual([id]);
  stack.expectBilling(1);
});

test("deleteBeforeReplace doesn't stop a GPU that a later one is about to adopt", async () => {
  const { stack, id } = await servingStack();
  stack.program(`
    new pendra.RentedGpu("gpu", { ...GPU, generation: 2 }, { deleteBeforeReplace: true });
    new pendra.RentedGpu("later", { ...GPU, adoptId: "${id}" });`);
  expect(await stack.fails("up")).toContain("an adoptId in this stack asks for it");
  expect(stack.billingIds()).toEqual([id]);
});

test("a dependency's deleteBeforeReplace stops no GPU early, and replaces one only if its input changes", async () => {
  const { stack, simulator } = await newStack();
  const adoptId = simulator.rent(L4);
  const program = (generation) => `
    const base = new pendra.RentedGpu("base", { ...GPU, generation: ${generation} }, { deleteBeforeReplace: true });
    const tierId = base.workerId.apply(() => "uk_region");
    new pendra.RentedGpu("adopted", { ...GPU, tierId, adoptId: "${adoptId}" });
    new pendra.GpuFleet("fleet", { ...GPU, tierId, count: 1, maxSurge: 1 });
    new pendra.RentedGpu("changed", { ...GPU, generation: base.workerId });`;
  await stack.program(program(1)).passes("up");
  await stack.program(program(2)).passes("up");
  const named = (name) => simulator.ledger().filter((rental) => rental.name.includes(`-${name}-`));
  const [old, successor] = named("changed");
  expect(old.stoppedAt).toBeGreaterThanOrEqual(successor.readyAt);
  expect(stack.billingIds()).toEqual(expect.arrayContaining([adoptId, named("fleet")[0].id]));
  stack.expectPosts(5);
  stack.expectBilling(4);
  await stack.passes("destroy", "--run-program");
  stack.expectBilling(0);
});

test("a GPU that is renamed with no alias is kept by every up while the new one doesn't serve", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.nextBoot({}, { stall: "download" });
  const up = stack.program(`new pendra.GpuFleet("fleet", { ...GPU, count: 2 });`).begin("up");
  await until(() => /Readiness fleet-0 created/.test(up.output) && simulator.ledger().length === 3);
  simulator.setWorkerStatus(simulator.ledger()[1].workerId, "offline");
  simulator.release();
  expect((await up.finished).code).not.toBe(0);
  expect(await stack.fails("up")).toContain("which may be its successor, isn't serving");
  expect(stack.billingIds()).toContain(id);

  simulator.setWorkerStatus(simulator.ledger()[1].workerId, "healthy");
  await stack.passes("up");
  stack.expectBilling(2);
});

test("a renamed stack's destroy doesn't take another stack of its old name for its own", async () => {
  const { stack, simulator } = await servingStack();
  await stack.run("pulumi", "stack", "rename", "blue");
  await stack.run("pulumi", "stack", "init", "dev");
  const theirs = await killInPost(stack);
  await stack.passes("destroy", "--stack", "blue");
  expect(simulator.billing().map(({ id }) => id)).toEqual([theirs]);
});

test("a renamed stack that isn't selected is still found, with the other entry that holds a rental", async () => {
  const { stack, simulator } = await newStack();
  const adoptId = simulator.rent(L4);
  await stack
    .program(`for (const name of ["a", "b"]) new pendra.RentedGpu(name, { ...GPU, adoptId: "${adoptId}" });`)
    .passes("up");
  await stack.run("pulumi", "stack", "rename", "blue");
  await stack.run("pulumi", "stack", "init", "dev");
  await stack.passes("destroy", "--stack", "blue", "--target", "**::a");
  expect(stack.billingIds()).toEqual([adoptId]);
});
