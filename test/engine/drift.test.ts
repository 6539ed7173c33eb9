import { expect, test } from "vitest";
import { newSimulator, READINESS, servingStack } from "../support/stack";

test("after auto-stop, up rents exactly one, with or without a refresh", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.stop(id);
  expect(await stack.passes("up")).toMatch(new RegExp(`Rental ${id} was stopped at 20.*replaces it`));
  stack.expectPosts(2);
  stack.expectBilling(1);

  simulator.stop(stack.outputs().id);
  await stack.passes("refresh");
  expect([stack.entry("gpu"), stack.entry("gpu", READINESS)]).toEqual([undefined, undefined]);
  await stack.passes("up");
  stack.expectPosts(3);
  stack.expectBilling(1);
});

test('whenStopped "keep" holds a stopped rental until generation changes', async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.stop(id);
  await stack.gpu(`whenStopped: "keep"`).passes("up");
  expect(stack.outputs()).toMatchObject({ id, status: "stopped" });
  await stack.passes("up", "--refresh", "--expect-no-changes");
  stack.expectPosts(1);

  await stack.gpu(`whenStopped: "keep", generation: 2`).passes("up");
  expect(stack.outputs().status).toBe("running");
  stack.expectBilling(1);
});

test("another organisation's key or base URL drops nothing and rents nothing", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.keys.pdr_sk_stranger = { organisation: "another" };
  stack.env.PENDRA_API_KEY = "pdr_sk_stranger";
  for (const command of ["refresh", "up", "destroy"]) {
    expect(await stack.fails(command)).toContain("this key may be another organisation's");
    expect(stack.rentalIds()).toEqual([id]);
  }

  const elsewhere = await newSimulator();
  Object.assign(stack.env, elsewhere.env);
  expect(await stack.gpu("generation: 2").fails("up")).toContain("Put PENDRA_BASE_URL back");
  expect(elsewhere.ledger()).toEqual([]);
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test("while the API is down, up compares inputs alone and refresh fails", async () => {
  const { stack, simulator } = await servingStack();
  simulator.inject({ on: "*", times: Infinity, status: 503 });
  expect(await stack.passes("up", "--expect-no-changes")).toContain("Only inputs were compared");
  expect(await stack.fails("refresh")).toContain("HTTP 503");
  stack.expectBilling(1);
});
