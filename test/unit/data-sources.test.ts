import * as pulumi from "@pulumi/pulumi";
import { afterEach, expect, test, vi } from "vitest";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { L4 } from "../support/pendra";
import { newSimulator } from "../support/stack";
import * as pendra from "../../provider";

afterEach(() => vi.unstubAllEnvs());

async function account(options) {
  const simulator = await newSimulator(options);
  for (const [name, value] of Object.entries(simulator.env)) vi.stubEnv(name, value);
  const id = simulator.rent(L4);
  simulator.advance(1000);
  const [{ workerId }] = simulator.ledger();
  simulator.logRequests(workerId, 3);
  simulator.beginRequest(workerId);
  return { simulator, id, workerId };
}

const sources = ({ id, workerId }) => ({
  getCatalogue: [undefined, [{ gpuModelId: "gpu_l4_24", tiers: [{ pricePerHourGbp: 1.15 }, {}] }, {}, {}]],
  getModels: [undefined, [{ variants: [{ variantId: "qwen3.5:4b" }, {}, {}] }, {}, {}, {}, {}]],
  getOffers: [
    { models: ["qwen3.6:27b-q8_0"], maxPricePerHourGbp: 3 },
    [
      { gpuModelId: "gpu_l40s_48", tierId: "global" },
      { gpuModelId: "gpu_l40s_48", tierId: "uk_region" },
      { gpuModelId: "gpu_h100_80", tierId: "global" },
    ],
  ],
  getRental: [{ id: ` ${id.toUpperCase()}\n` }, { id, connected: true, accruedCostGbp: expect.any(Number) }],
  getRentals: [undefined, [{ id }]],
  getPlacement: [{ id }, { delivered_tier_id: "uk_region" }],
  getSpend: [undefined, { activeCount: 1, lines: [{ rentalId: id }] }],
  getInflightRequests: [{ workerId }, [{ workerId }]],
  getUsageLogs: [{ workerId, limit: 2 }, [{ totalTokens: 20 }, { totalTokens: 20 }]],
  getUsageSummary: [{ days: 365 }, { totalRequests: 3 }],
  getDailyUsage: [{}, [{ totalTokens: 60 }]],
  getUsageBreakdown: [{ sort: "requests" }, { byWorker: [{ workerId }] }],
  getWorkers: [undefined, [{ workerId, status: "healthy", activeTasks: 1 }]],
  getWorkerEvents: [
    { workerId, eventType: "Connected" },
    [{ eventType: "connected", metadata: { rental_id: id } }],
  ],
  getWorkerPower: [
    { workerId, range: "1H" },
    { resolutionSeconds: 60, points: [{ values: { "gpu:GPU-sim_0": 70 } }] },
  ],
  getLatestWorkerVersion: [undefined, { version: "3.104.0" }],
});

test("every data source answers in its Promise form and its Output form", async () => {
  const all = sources(await account());
  expect(
    Object.keys(pendra)
      .filter((name) => name.startsWith("get"))
      .sort(),
  ).toEqual(
    Object.keys(all)
      .flatMap((name) => [name, `${name}Output`])
      .sort(),
  );
  for (const [name, [args, expected]] of Object.entries(all)) {
    const inputs =
      args && Object.fromEntries(Object.entries(args).map(([key, value]) => [key, pulumi.output(value)]));
    const fromOutput = new Promise((resolve) => pendra[`${name}Output`](inputs).apply(resolve));
    for (const result of [await pendra[name](args), await fromOutput])
      expect(result, name).toMatchObject(expected);
  }
});

test.each([
  ["getUsageSummary", { days: 366 }, "days must be a whole number from 1 to 365"],
  ["getDailyUsage", { days: 1.5 }, "days must be a whole number"],
  ["getUsageLogs", { limit: 0 }, "limit must be a whole number from 1"],
  ["getUsageLogs", { worker_id: "w" }, "Did you mean workerId?"],
  ["getUsageBreakdown", { sort: "cost" }, "sort must be one of tokens, requests"],
  ["getWorkerPower", { workerId: "w", range: "2h" }, "range must be one of 1h, 24h, 7d, 30d"],
  ["getRental", undefined, "id is required"],
  ["getRental", "some-id", "needs an object with id"],
  ["getPlacement", { id: ".." }, "can't be an id"],
])("%s(%j) is refused before any request", async (name, args, message) => {
  const { simulator } = await account();
  await expect(pendra[name](args)).rejects.toThrow(message);
  expect(simulator.requests).toEqual([]);
});

test("a data source with no arguments can be given to apply", async () => {
  await account();
  await expect(pendra.getSpend("an id")).resolves.toMatchObject({ activeCount: 1 });
});

test("a missing permission or plan is named", async () => {
  const { simulator, workerId } = await account({ plan: "free" });
  await expect(pendra.getWorkerPower({ workerId })).rejects.toThrow("Pro or Enterprise plan");
  simulator.keys[SIMULATOR_KEY] = { permissions: [] };
  await expect(pendra.getUsageLogs()).rejects.toThrow('"Usage & workers" permission (usage:read)');
  await expect(pendra.getWorkers()).rejects.toThrow('"Usage & workers" permission (workers:read)');
  await expect(pendra.getSpend()).rejects.toMatchObject({
    status: 403,
    message: expect.stringContaining('"GPU rental" permission'),
  });
});

test("ids with slashes, spaces or ? stay inside their part of the URL", async () => {
  const { simulator } = await account();
  const id = "../a b?c=d#e&f";
  await Promise.allSettled([pendra.getRental({ id })]);
  await Promise.allSettled([pendra.getWorkerPower({ workerId: id })]);
  await pendra.getInflightRequests({ workerId: id });
  expect(simulator.requests.map(({ url }) => url)).toEqual([
    "/api/v1/compute/instances/..%2Fa%20b%3Fc%3Dd%23e%26f",
    "/api/v1/workers/..%2Fa%20b%3Fc%3Dd%23e%26f/power?range=24h",
    "/api/v1/usage/inflight?worker_id=..%2Fa+b%3Fc%3Dd%23e%26f",
  ]);
});

test("getUsageLogs returns 100,000 rows in order, none twice, while new ones arrive", async () => {
  const { simulator, workerId } = await account();
  simulator.logRequests(workerId, 101_000);
  const expected = simulator.usage
    .slice(-100_000)
    .map(({ row }) => row.id)
    .reverse();
  simulator.advance(2000);
  simulator.onRequest = () => simulator.logRequests(workerId, simulator.requests.length === 1 ? 2500 : 37);

  const ids = (await pendra.getUsageLogs({ limit: 100_000 })).map(({ id }) => id);
  expect(ids.join()).toBe(expected.join());
  expect(simulator.requests.length).toBeLessThan(115);
});

test("paging ends with the list, and gives up on a server that ignores the offset", async () => {
  const { simulator } = await account();
  expect(await pendra.getUsageLogs({ limit: Infinity })).toHaveLength(3);
  simulator.inject({ on: "GET /usage/logs", times: Infinity, status: 200, body: [{ id: "same" }] });
  await expect(pendra.getUsageLogs()).rejects.toThrow("ignores the offset");
});
