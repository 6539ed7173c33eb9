import { expect, test } from "vitest";
import { NetworkError } from "../../provider/api/errors";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { CATALOGUE, L4, LIST, POST, WORKERS } from "../support/routes";
import { virtualPendra } from "../support/virtual";

const MINUTE = 60_000;
const RENTAL_ONLY = { keys: { [SIMULATOR_KEY]: { permissions: ["gpu_rental"] } } };
const SAME_NAME = { ...L4, name: "test-dev-gpu" };
const three = ["a", "b", "c"].map((resource) => ({ resource }));
const gaps = (requests) => requests.slice(1).map(({ at }, index) => at - requests[index].at);
const tried = (pendra) => pendra.received(POST).map(({ body }) => body.gpu_model_id);

test("POSTs are spaced by the interval from the last reply, and earn no 429", async () => {
  const { pendra, provider } = virtualPendra();
  await provider.createAll(three);
  expect(pendra.received(POST).map(({ status }) => status)).toEqual([202, 202, 202]);
  expect(gaps(pendra.received(POST))).toEqual([MINUTE + 50, MINUTE + 50]);
  expect(provider.logs.progress).toEqual(
    expect.arrayContaining(["number 3 in the rent queue", "next in the rent queue: 60 s to go"]),
  );
});

test("a 429 waits out Retry-After, and that wait counts against no timeout", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: POST, status: 429, headers: { "retry-after": "900" } });
  await provider.up({ context: { createTimeout: "5m" } });
  expect(gaps(pendra.received(POST))[0]).toBeGreaterThan(15 * MINUTE);
  expect(gaps(pendra.received(POST))[0]).toBeLessThan(15.2 * MINUTE);
});

test("429s are given up after 30 minutes", async () => {
  const { clock, pendra, provider } = virtualPendra();
  const began = clock.now();
  pendra.inject({ on: POST, status: 429, times: Infinity });
  await expect(provider.create()).rejects.toThrow("HTTP 429");
  expect(clock.now() - began).toBeGreaterThan(25 * MINUTE);
  expect(clock.now() - began).toBeLessThanOrEqual(30 * MINUTE);
});

test("a 400 drops a candidate, and 409s go round for ten minutes", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: POST, status: 400 }, { on: POST, status: 409, times: Infinity });
  await expect(provider.create({ gpuModelId: undefined })).rejects.toThrow("no capacity");
  expect(tried(pendra)).toEqual(["gpu_l4_24", ...Array(6).fill(["gpu_l40s_48", "gpu_h100_80"]).flat()]);
  expect(new Set(pendra.received(POST).map(({ body }) => body.tier_id))).toEqual(new Set(["uk_region"]));
});

test("a GPU that is marked out of capacity is tried last", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.catalogue[0].tiers[0].available = false;
  await provider.create({ gpuModelId: ["gpu_l4_24", "gpu_h100_80"] });
  expect(tried(pendra)).toEqual(["gpu_h100_80"]);
});

test.each([401, 402, 403])(
  "a %i is final, and fails the creates still queued and to come",
  async (status) => {
    const { pendra, provider } = virtualPendra();
    pendra.inject({ on: POST, status });
    const results = await provider.createAll(three);
    expect(results.map(({ reason }) => reason.message)).toEqual(
      Array(3).fill(expect.stringContaining(`HTTP ${status}`)),
    );
    await expect(provider.create()).rejects.toThrow("another rental failed");
    expect(pendra.received(POST)).toHaveLength(1);
  },
);

test("a boot that fails before the engine waits for it stops the next rental", async () => {
  const { pendra, provider, pass } = virtualPendra();
  pendra.nextBoot({ failure: "Broken" });
  await provider.create({ resource: "a" });
  await pass(3 * MINUTE);
  expect(pendra.billing()).toEqual([]);
  await expect(provider.create({ resource: "b" })).rejects.toThrow(/another rental failed.*Broken/);
});

test("nothing is rented once the engine has died", async () => {
  const { clock, pendra, provider } = virtualPendra();
  void clock.sleep(30_000).then(() => (provider.engine.alive = false));
  await provider.createAll(three);
  expect(pendra.received(POST)).toHaveLength(1);
});

test("a POST that provably never left is sent again", async () => {
  const { pendra, newRun } = virtualPendra();
  let refusals = 2;
  const transport = async (request) => {
    if (request.method === "POST" && refusals-- > 0) throw new NetworkError("ECONNREFUSED", false);
    return inMemoryTransport(pendra)(request);
  };
  await newRun({ transport }).create();
  expect(pendra.ledger()).toHaveLength(1);
});

test.each([-3_600_000, 0, 3_600_000])(
  "an unanswered POST is found by the server's clock, %i ms from ours",
  async (skewMs) => {
    const { pendra, provider, pass } = virtualPendra({ listLagMs: 55_000 });
    pendra.advance(skewMs);
    pendra.rent(SAME_NAME);
    await pass(3000);
    pendra.inject({ on: POST, afterEffect: true, status: 202, body: "<html>" });
    expect((await provider.create()).id).toBe(pendra.ledger()[1].id);
    expect(pendra.received(POST)).toHaveLength(1);
  },
);

test("an unanswered POST that rented nothing takes nobody else's rental, and isn't sent again", async () => {
  const { pendra, provider, pass } = virtualPendra({ listLagMs: 30_000 });
  pendra.rent(SAME_NAME);
  await pass(3000);
  pendra.inject({ on: POST, status: 504 });
  await expect(provider.create()).rejects.toThrow(/a GPU may be billing.*orphans/);
  expect(pendra.received(POST)).toHaveLength(1);
});

test.each([
  ["the key can't read workers", RENTAL_ONLY, "theirs"],
  ["their workers have the same name", {}, "test-dev-gpu"],
])("with two candidates, neither is taken and both are named, if %s", async (_, options, name) => {
  const { clock, pendra, provider } = virtualPendra(options);
  pendra.inject({ on: POST, afterEffect: true, breaks: "reset" });
  void clock.sleep(120).then(() => pendra.rent({ ...L4, name }));
  const error = await provider.create().catch((error) => error);
  expect(pendra.billing()).toHaveLength(2);
  for (const { id } of pendra.billing()) expect(error.message).toContain(id);
});

test("of two candidates, the one whose worker has the ordered name is taken", async () => {
  const { clock, pendra, provider } = virtualPendra();
  pendra.inject({ on: POST, afterEffect: true, breaks: "reset" });
  void clock.sleep(120).then(() => pendra.rent(L4));
  const { id } = await provider.create();
  expect(pendra.ledger().find((entry) => entry.id === id).name).toBe("test-dev-gpu");
  expect(provider.logs.warn).toEqual([expect.stringContaining(`The request did rent ${id}`)]);
});

test("a twin rented during an unanswered POST that rented nothing is left, though the worker list fails at first", async () => {
  const { clock, pendra, provider } = virtualPendra();
  pendra.inject({ on: POST, status: 504 }, { on: WORKERS, times: 40 });
  void clock.sleep(120).then(() => pendra.rent(L4));
  const error = await provider.create().catch((error) => error);
  expect(pendra.billing()).toHaveLength(1);
  expect(error.message).toContain(`another name: ${pendra.billing()[0].id}`);
});

test.each([
  ["the key can't read workers", RENTAL_ONLY, [], 1],
  ["its boot fails", { boot: { failure: "Broken" } }, [], 2],
  [
    "its worker is never listed",
    {},
    [{ on: WORKERS, times: Infinity, status: 200, body: { workers: [] } }],
    3,
  ],
  ["its boot stalls", { boot: { stall: "boot" } }, [], 11],
])("the only candidate is taken unconfirmed when %s", async (_, options, faults, minutes) => {
  const { clock, pendra, provider } = virtualPendra(options);
  pendra.inject({ on: POST, afterEffect: true }, ...faults);
  const { id } = await provider.create();
  expect(pendra.ledger()).toMatchObject([{ id }]);
  expect(Math.floor((clock.now() - pendra.ledger()[0].createdAt) / MINUTE)).toBe(minutes);
  expect(provider.logs.warn).toEqual([expect.stringContaining("its worker's name couldn't confirm")]);
});

test("an unanswered POST is still found when the list is down for minutes after it", async () => {
  const { clock, pendra, provider } = virtualPendra();
  pendra.inject({ on: POST, afterEffect: true });
  void clock.sleep(150).then(() => pendra.inject({ on: LIST, times: 36 }));
  expect((await provider.create()).id).toBe(pendra.ledger()[0].id);
});

test("an unreadable catalogue stops a rental only if the GPU must be chosen from it", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: CATALOGUE, times: Infinity });
  await expect(provider.create({ gpuModelId: undefined })).rejects.toThrow("No GPU could be chosen");
  await provider.create();
  expect(tried(pendra)).toEqual(["gpu_l4_24"]);
});

test("ids are sent in Pendra's spelling, and a bare GPU has no models field", async () => {
  const { pendra, provider } = virtualPendra();
  await provider.create({
    gpuModelId: " GPU_L4_24",
    tierId: "UK_Region\r\n",
    models: ["Qwen3.5:4b ", "qwen3.5:4b"],
    name: " n ",
  });
  await provider.create({ models: undefined });
  expect(pendra.received(POST).map(({ body }) => body)).toEqual([
    { gpu_model_id: "gpu_l4_24", tier_id: "uk_region", models: ["qwen3.5:4b"], name: "n" },
    { gpu_model_id: "gpu_l4_24", tier_id: "uk_region", name: "test-dev-gpu" },
  ]);
});
