import { expect, test, vi } from "vitest";
import { DELETE, INFLIGHT, L4, POLL, POST } from "../support/pendra";
import { serving, virtualPendra } from "../support/virtual";

async function deletable(args) {
  const world = await serving(args);
  const from = world.clock.now();
  return {
    ...world,
    later: world.newRun(),
    stoppedAfter: () => world.pendra.ledger()[0].stoppedAt - from,
  };
}

test.each([
  ["until the requests finish", 10_000, 60, 10_000],
  ["no longer than drainSeconds", 500_000, 30, 30_000],
  ["not at all with drainSeconds 0", 500_000, 0, 0],
])("a delete drains %s", async (_, requestMs, drainSeconds, expectedMs) => {
  const { clock, pendra, gpu, later, stoppedAfter } = await deletable({ drainSeconds });
  void clock.sleep(requestMs).then(pendra.beginRequest(gpu.workerId));
  await later.delete(gpu);
  expect(stoppedAfter()).toBeGreaterThanOrEqual(expectedMs);
  expect(stoppedAfter()).toBeLessThan(expectedMs + 1000);
});

test("a destroy reads the state once, while the waits are being deleted", async () => {
  const { backend, gpu, later, pendra } = await deletable();
  const exports = vi.spyOn(backend, "exportStack");
  await later.readiness.delete({ id: gpu.id, outputs: gpu.ready });
  expect(exports).toHaveBeenCalledOnce();
  await later.delete(gpu);
  expect(exports).toHaveBeenCalledOnce();
  expect(pendra.billing()).toEqual([]);
});

test("a drain that can't be done doesn't block the stop", async () => {
  const { pendra, gpu, later, stoppedAfter } = await deletable();
  pendra.inject({ on: INFLIGHT, times: Infinity });
  await later.delete(gpu);
  expect(stoppedAfter()).toBeLessThan(3000);
  expect(later.logs.warn).toEqual([expect.stringContaining("Stopping without a drain")]);
});

test.each([
  ["the drain", (pendra, gpu) => pendra.beginRequest(gpu.workerId)],
  ["the retries", (pendra) => pendra.inject({ on: DELETE, status: 429, headers: { "retry-after": "30" } })],
])("a delete whose engine dies during %s stops nothing", async (_, holdUp) => {
  const { clock, pendra, gpu, later } = await deletable();
  holdUp(pendra, gpu);
  void clock.sleep(5000).then(() => (later.engine.alive = false));
  await expect(later.delete(gpu)).rejects.toThrow("The Pulumi engine has gone");
  expect(pendra.billing()).toHaveLength(1);
});

test("a rental that Pendra has forgotten isn't kept for a successor that failed", async () => {
  const { pendra, gpu, later } = await deletable();
  pendra.forget(gpu.id);
  pendra.nextBoot({ failure: "Broken" });
  await later.create({ resource: "renamed" });
  await later.delete(gpu);
  expect(later.logs.info).toContain(`Rental ${gpu.id} was already gone.`);
});

test("a DELETE whose reply is lost is settled by a read", async () => {
  const { pendra, gpu, later } = await deletable();
  pendra.inject({ on: DELETE, afterEffect: true, breaks: "reset" });
  await later.delete(gpu);
  expect(pendra.requests.slice(-2).map(({ route }) => route)).toEqual([DELETE, POLL]);
});

test("a DELETE that is accepted but stops nothing is a failure", async () => {
  const { pendra, gpu, later } = await deletable();
  pendra.inject({ on: DELETE, times: Infinity, status: 200, body: { id: gpu.id, status: "stopping" } });
  await expect(later.delete(gpu)).rejects.toThrow(`Rental ${gpu.id} is still billing`);
});

test("a GPU that was renamed with no alias is kept until the new one serves", async () => {
  const { pendra, gpu, later } = await deletable();
  pendra.nextBoot({ failure: "Broken" });
  await later.create({ resource: "renamed" });
  await expect(later.delete(gpu)).rejects.toThrow(/"renamed", which may be its successor, isn't serving/);
  expect(pendra.billing().map(({ id }) => id)).toEqual([gpu.id]);
});

test.each(["gpu", "renamed"])(
  "a GPU is kept when its successor, named %s, couldn't be rented",
  async (resource) => {
    const { pendra, gpu, later } = await deletable();
    pendra.inject({ on: POST, status: 402 });
    await later.check({ resource });
    await expect(later.create({ resource })).rejects.toThrow("HTTP 402");
    await expect(later.delete(gpu)).rejects.toThrow("its successor, wasn't rented");
    expect(pendra.billing()).toHaveLength(1);
  },
);

test("a rental that is about to be adopted again isn't stopped first", async () => {
  const { pendra, gpu, later } = await deletable();
  expect(await later.check({ adoptId: gpu.id })).toBe("");
  await expect(later.delete(gpu)).rejects.toThrow("without deleteBeforeReplace");
  expect(pendra.billing()).toHaveLength(1);
});

test("a refresh before a destroy doesn't make two entries for one rental each leave it to the other", async () => {
  const { pendra, provider, newRun } = virtualPendra();
  const adoptId = pendra.rent(L4);
  const entries = [await provider.create({ adoptId }), await provider.create({ adoptId, resource: "other" })];
  const later = newRun();
  for (const entry of entries) await later.diffAlone(entry);
  for (const entry of entries) await later.delete(entry);
  expect(pendra.billing()).toEqual([]);
});
