import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { newStack, READINESS, servingStack, urnOf } from "../support/stack";

test("protect blocks a destroy, and ignoreChanges a replacement", async () => {
  const { stack } = await servingStack("", "protect: true");
  expect(await stack.fails("destroy")).toContain("protect");
  stack.expectBilling(1);

  await stack.gpu(`models: ["qwen3.6:27b"]`, `ignoreChanges: ["models"]`).passes("up");
  stack.expectPosts(1);
  await stack.destroyAll();
});

test("deleteBeforeReplace stops the old GPU first, and replaceOnChanges replaces", async () => {
  const { stack, simulator } = await servingStack();
  stack.gpu(`name: "new"`, `deleteBeforeReplace: true, replaceOnChanges: ["name"]`);
  expect(await stack.passes("up")).not.toContain("left out the GPU's wait");
  const [old, fresh] = simulator.ledger();
  expect(old.stoppedAt).toBeLessThanOrEqual(fresh.createdAt);
  expect(stack.entry("gpu", READINESS).id).toBe(fresh.id);

  await stack.passes("up", "--replace", urnOf("gpu"));
  stack.expectPosts(3);
  stack.expectBilling(1);
});

test("aliases rename a GPU and move it under a parent, by name or by URN", async () => {
  const { stack, id } = await servingStack();
  await stack
    .program(`new pendra.RentedGpu("second", GPU, { aliases: ["${urnOf("gpu", READINESS)}"] });`)
    .passes("up", "--expect-no-changes");
  await stack
    .program(
      `new pendra.RentedGpu("third", GPU, { parent: group("holder"), aliases: [{ name: "second", parent: pulumi.rootStackResource }] });`,
    )
    .passes("up");
  expect(stack.entry("third")).toMatchObject({ id, urn: expect.stringContaining("test:index:Group$") });
  expect(stack.entry("third", READINESS)).toMatchObject({
    id,
    urn: expect.stringContaining("test:index:Group$"),
  });
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test("a GPU that depends on a component holding another GPU waits for it, and holds up no other", async () => {
  // The program's own interval sets when a turn lapses. Were one held in vain, this test would time out.
  const { stack, simulator } = await newStack();
  simulator.nextBoot({ stall: "boot" });
  simulator.onRequest = () => simulator.ledger().length === 2 && simulator.release();
  await stack
    .program(
      `
      process.env.PENDRA_RENT_INTERVAL_SECONDS = "3600";
      const holder = group("holder");
      new pendra.RentedGpu("held", { ...GPU, name: "held" }, { parent: holder });
      new pendra.RentedGpu("dependent", { ...GPU, name: "dependent" }, { dependsOn: [holder] });
      new pendra.RentedGpu("free", { ...GPU, name: new Promise((resolve) => setTimeout(resolve, 500, "free")) });`,
    )
    .passes("up");
  const [held, free, dependent] = simulator.ledger();
  expect([held, free, dependent].map(({ name }) => name.split("-")[0])).toEqual([
    "held",
    "free",
    "dependent",
  ]);
  expect(dependent.createdAt).toBeGreaterThanOrEqual(held.readyAt);
  expect(stack.entry("free").dependencies ?? []).toEqual([]);
  stack.expectBilling(3);
});

test("secret inputs stay secret, and retainOnDelete is warned of", async () => {
  const { stack } = await newStack();
  const output = await stack
    .gpu(
      `name: pulumi.secret("hush-name"), generation: pulumi.secret("hush-generation")`,
      `retainOnDelete: true, additionalSecretOutputs: ["placement"]`,
    )
    .passes("up");
  expect(output).toContain("retainOnDelete leaves this GPU billing");
  expect(readFileSync(stack.stateFile, "utf8")).not.toMatch(/hush-|uk-london/);
  stack.expectBilling(1);
});
