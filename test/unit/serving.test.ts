import { expect, test } from "vitest";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { L4, POST, RENTAL_ONLY, WORKERS } from "../support/pendra";
import { serving, virtualPendra } from "../support/virtual";

const MINUTE = 60_000;
const CHAT = "POST /chat/completions";
const LOGS = "GET /usage/logs";

test.each([
  ["offline for 14 minutes", "offline", 14, {}, {}, [], "has been offline since"],
  ["offline for 16 minutes", "offline", 16, {}, {}, ["status"], "`pulumi up` replaces it. To keep"],
  [
    "offline for so long that only its events show it",
    "offline",
    360,
    {},
    {},
    ["status"],
    "`pulumi up` replaces it. To keep",
  ],
  ["offline, and to be kept", "offline", 16, { whenOffline: "keep" }, {}, [], "Change generation"],
  [
    "offline, for a time that the key can't see",
    "offline",
    360,
    {},
    RENTAL_ONLY,
    [],
    "for how long can't be seen",
  ],
  ["stale", "stale", 360, {}, {}, [], "its worker is stale"],
  ["unhealthy", "unhealthy", 360, {}, {}, [], "its worker is unhealthy"],
])("a worker that is %s", async (_, status, minutes, args, options, replaces, warning) => {
  const { pendra, gpu, newRun, pass } = await serving(args, options);
  pendra.setWorkerStatus(gpu.workerId, status);
  await pass(minutes * MINUTE);
  const later = newRun();
  expect((await later.diff(gpu, args)).replaces).toEqual(replaces);
  expect(later.logs.warn).toEqual([expect.stringContaining(warning)]);
  expect((await newRun().readWait(gpu)).status).toBe(status === "offline" ? "offline" : "running");
});

test("a worker that has lost a model, or has come back, isn't replaced", async () => {
  const { pendra, gpu, newRun, pass } = await serving();
  pendra.setWorkerStatus(gpu.workerId, "offline");
  await pass(60 * MINUTE);
  pendra.setWorkerStatus(gpu.workerId, "healthy");
  pendra.records[0].boot.installed = [];
  const later = newRun();
  expect(await later.diff(gpu)).toEqual({ changes: false, replaces: [] });
  expect(later.logs.warn).toEqual([expect.stringContaining("doesn't list qwen3.5:4b")]);
});

test.each([[L4.models], [[]]])(
  "a GPU with the models %j is ready only once its worker is healthy",
  async (models) => {
    const { clock, pendra, provider, newRun } = virtualPendra({ boot: { workerStatus: "unhealthy" } });
    const gpu = await provider.create({ models });
    const healthyAt = clock.now() + 5 * MINUTE;
    void clock.sleep(5 * MINUTE).then(() => pendra.setWorkerStatus(gpu.workerId, "healthy"));
    await provider.wait(gpu);
    expect(clock.now()).toBeGreaterThan(healthyAt);

    pendra.inject({ on: WORKERS, status: 200, body: { garbled: true }, times: 3 });
    await expect(newRun().up({ models })).rejects.toThrow(/its worker is unhealthy.*It was stopped/);
  },
);

test("an unhealthy worker doesn't pass for ready because the worker list is down for two minutes", async () => {
  const { clock, pendra, provider } = virtualPendra({
    boot: { phases: [], download: [], workerStatus: "unhealthy" },
  });
  pendra.inject({ on: WORKERS, times: Infinity });
  void clock.sleep(2 * MINUTE).then(() => pendra.clearFaults());
  await expect(provider.up()).rejects.toThrow(/its worker is unhealthy.*It was stopped/);
});

test("a GPU whose health can't be read is neither called ready nor stopped, and the next up goes on", async () => {
  const { pendra, provider, newRun } = virtualPendra();
  const gpu = await provider.create();
  pendra.inject({ on: WORKERS, times: Infinity });
  await expect(provider.wait(gpu)).rejects.toThrow(/health couldn't be confirmed.*goes on waiting/);
  expect(pendra.billing()).toHaveLength(1);

  pendra.clearFaults();
  const later = newRun();
  await later.diff(gpu);
  expect(await later.wait(gpu)).toMatchObject({ status: "running" });
});

test("a worker list in an unknown form holds a GPU up for five minutes, and then only warns", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: WORKERS, times: Infinity, status: 200, body: { items: [] } });
  expect((await provider.up()).ready.status).toBe("running");
  expect(provider.logs.warn).toContainEqual(expect.stringContaining("weren't confirmed"));
});

test("a probe asks each chat and embedding model once, and says what it skips", async () => {
  const models = ["qwen3.5:4b", "qwen3-embedding:4b", "qwen-image:20b"];
  const { pendra, provider, gpu } = await serving({ gpuModelId: "gpu_h100_80", models, probe: " True" });
  expect(pendra.usage.map(({ row }) => [row.model, row.worker_id])).toEqual(
    models.slice(0, 2).map((model) => [model, gpu.workerId]),
  );
  expect(provider.logs.info).toContainEqual(expect.stringContaining("qwen-image:20b wasn't probed"));
});

test.each([
  [
    "comes from another worker",
    { status: 200, body: { choices: [{}], pendra: { worker: { id: "wrk-other" } } } },
    "The reply came from wrk-other",
  ],
  ["names no worker", { status: 200, body: { choices: [{}] } }, "a worker that it didn't name"],
  ["is an error", { status: 503 }, "HTTP 503"],
  ["is a refusal of the key", { status: 403 }, "probe needs a key that may run inference"],
])("a probe whose reply %s fails the wait", async (_, fault, message) => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: CHAT, times: Infinity, ...fault });
  await expect(provider.up({ probe: true })).rejects.toThrow(message);
  expect(pendra.billing()).toEqual([]);
});

test.each([
  [{ probe: true }, { inference: false }, "probe needs a key that may run inference"],
  [{ expireWhenIdle: "1h" }, { permissions: ["gpu_rental"] }, "would never count as idle"],
  [{ expireAfter: 8 }, {}, 'expireAfter must be a duration from a second to a year, such as "8h"'],
  [{ expireAfter: "soon" }, {}, "expireAfter must be a duration"],
  [{ probe: "maybe" }, {}, "probe must be true or false"],
])("%j, with the key %j, is refused before anything is rented", async (args, key, message) => {
  const { pendra, provider } = virtualPendra({ keys: { [SIMULATOR_KEY]: key } });
  expect(await provider.check(args)).toContain(message);
  expect(pendra.received(POST)).toEqual([]);
});

test.each([
  ["has had no request", () => {}, 0],
  ["had a request lately", (pendra, workerId) => pendra.logRequests(workerId), 1],
  ["has one in flight", (pendra, workerId) => pendra.beginRequest(workerId), 1],
  ["has a log that can't be read", (pendra) => pendra.inject({ on: LOGS, times: Infinity }), 1],
  [
    "has a log row with no time",
    (pendra) => pendra.inject({ on: LOGS, times: Infinity, status: 200, body: [{ id: "1" }] }),
    1,
  ],
  ["isn't the only one with a log", (pendra) => pendra.logRequests("wrk-other"), 0],
])("up, past expireWhenIdle, over a GPU that %s", async (_, arrange, billing) => {
  const args = { expireWhenIdle: " 1H " };
  const { pendra, gpu, newRun, pass } = await serving(args);
  await pass(61 * MINUTE);
  arrange(pendra, gpu.workerId);
  const later = newRun();
  if ((await later.diff(gpu, args)).changes) await later.update(gpu);
  expect(pendra.billing()).toHaveLength(billing);
});

test("a GPU that gets a request between the diff and its expiry is left running", async () => {
  const args = { expireWhenIdle: "1h" };
  const { pendra, gpu, newRun, pass } = await serving(args);
  await pass(61 * MINUTE);
  const later = newRun();
  expect((await later.diff(gpu, args)).changes).toBe(true);
  pendra.logRequests(gpu.workerId);
  await later.update(gpu);
  expect(pendra.billing()).toHaveLength(1);
});

test('an expired GPU is replaced if whenStopped says "replace", and the same duration in other words is no change', async () => {
  const { gpu, newRun, pass } = await serving({ expireAfter: "1h", whenStopped: "replace" });
  const args = { expireAfter: "60 minutes", whenStopped: "replace" };
  expect((await newRun().diff(gpu, args)).changes).toBe(false);
  await pass(61 * MINUTE);
  expect((await newRun().diff(gpu, args)).replaces).toEqual(["status"]);
});

test("a model that refuses the probe's token limit is asked again with none", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: CHAT, status: 400, body: { detail: "max_tokens is too small for a reasoning model" } });
  expect((await provider.up({ probe: true })).ready.status).toBe("running");
  expect(pendra.received(CHAT).map(({ body }) => body.max_tokens)).toEqual([64, undefined]);
});

test.each(["up", "create"])(
  "after a long download and %s, idleness counts from when it was ready",
  async (how) => {
    const args = { expireWhenIdle: "30m" };
    const { pendra, provider, newRun, pass, clock } = virtualPendra({ boot: { download: [[40 * 60, 100]] } });
    const gpu = await provider[how](args);
    if (how === "create") await pass(43 * MINUTE);
    await pass(pendra.ledger()[0].readyAt + 29 * MINUTE - clock.now());
    expect((await newRun().diff(gpu, args)).changes).toBe(false);
    await pass(2 * MINUTE);
    expect((await newRun().diff(gpu, args)).changes).toBe(true);
  },
);

test("a GPU with a request in its queue isn't idle", async () => {
  const args = { expireWhenIdle: "1h" };
  const { pendra, gpu, newRun, pass } = await serving(args);
  await pass(61 * MINUTE);
  const workers = [{ worker_id: gpu.workerId, status: "healthy", queue_depth: 1 }];
  pendra.inject({ on: WORKERS, times: Infinity, status: 200, body: { workers } });
  expect((await newRun().diff(gpu, args)).changes).toBe(false);
});

test.each([
  [59, 1],
  [61, 0],
])("dropping a model whose last request was %i minutes ago gives %i warnings", async (minutes, warnings) => {
  const { pendra, gpu, provider, newRun, pass } = await serving();
  const other = await provider.up({ resource: "other" });
  pendra.logRequests(gpu.workerId);
  await pass(minutes * MINUTE);
  const later = newRun();
  for (const each of [gpu, other]) await later.diff(each, { models: ["qwen3.6:27b"] });
  expect(later.logs.warn).toEqual(Array(warnings).fill(expect.stringContaining("drops qwen3.5:4b")));
});
