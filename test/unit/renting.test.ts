import { expect, test } from "vitest";
import { NetworkError } from "../../provider/api/errors";
import { PendraError } from "../../provider/base/errors";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { CATALOGUE, POST } from "../support/pendra";
import { virtualPendra } from "../support/virtual";

const MINUTE = 60_000;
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
  await provider.up({ options: { createTimeout: "5m" } });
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
  await expect(provider.create({ gpuModelId: undefined, maxPricePerHourGbp: 5 })).rejects.toThrow(
    "no capacity",
  );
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
    await expect(provider.create()).rejects.toThrow("Another rental failed");
    expect(pendra.received(POST)).toHaveLength(1);
  },
);

test("a boot that fails before the engine waits for it stops the next rental", async () => {
  const { pendra, provider, pass } = virtualPendra();
  pendra.nextBoot({ failure: "Broken" });
  await provider.create({ resource: "a" });
  await pass(3 * MINUTE);
  expect(pendra.billing()).toEqual([]);
  await expect(provider.create({ resource: "b" })).rejects.toThrow(
    /Another GPU failed.*Broken.*Nothing was rented/,
  );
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
    {
      gpu_model_id: "gpu_l4_24",
      tier_id: "uk_region",
      models: ["qwen3.5:4b"],
      name: expect.stringMatching(/^n-[0-9a-f]{8}$/),
    },
    {
      gpu_model_id: "gpu_l4_24",
      tier_id: "uk_region",
      name: expect.stringMatching(/^test-dev-gpu-[0-9a-f]{8}$/),
    },
  ]);
});

test("the signal ends the queue and the waits, and stops nothing", async () => {
  const { clock, pendra, provider } = virtualPendra();
  void clock.sleep(30_000).then(() => provider.controller.abort(new PendraError("Cancelled.")));
  const [first, ...queued] = await provider.createAll(three);
  expect(queued.map(({ reason }) => reason.message)).toEqual(
    Array(2).fill("Cancelled. Nothing was rented for this resource."),
  );
  await expect(provider.wait(first.value)).rejects.toThrow("The wait was cut short");
  expect(pendra.billing()).toHaveLength(1);
});
