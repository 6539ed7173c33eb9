import { expect, test } from "vitest";
import { fingerprint } from "../../provider/api/settings";
import { L4, LIST, POLL, SPEND, WORKERS } from "../support/pendra";
import { serving, virtualPendra } from "../support/virtual";

const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

test.each([
  [{ gpuModelId: ["gpu_h100_80", "GPU_L4_24"] }, false, []],
  [{ gpuModelId: undefined }, false, []],
  [{ models: ["qwen3.5:4b", " qwen3.5:4b"], drainSeconds: "60", whenStopped: "Replace" }, false, []],
  [{ generation: "1" }, false, []],
  [{ declaration: { keyFingerprint: "other" }, options: { createTimeout: "1m" } }, false, []],
  [{ name: "n", drainSeconds: 1, whenStopped: "keep", maxPricePerHourGbp: 2 }, true, []],
  [{ drainSeconds: UNKNOWN }, true, []],
  [{ gpuModelId: "gpu_h100_80" }, true, ["gpuModelId"]],
  [{ tierId: "global", models: [], generation: 2 }, true, ["tierId", "models", "generation"]],
  [{ models: [UNKNOWN] }, true, ["models"]],
  [{ adoptId: "another" }, true, ["adoptId"]],
])("the change %j", async (change, changes, replaces) => {
  const { gpu, newRun } = await serving({ generation: 1 });
  expect(await newRun().diff(gpu, { generation: 1, ...change })).toEqual({ changes, replaces });
});

test("a repeated 404 means gone when the same key sees no live line on the bill", async () => {
  const { pendra, gpu, newRun } = await serving();
  pendra.forget(gpu.id);
  expect(await newRun().read(gpu)).toBeUndefined();
  expect((await newRun().diff(gpu)).replaces).toEqual(["status"]);
  await newRun().delete(gpu);
});

test.each([
  ["the bill shows it", [], "bill shows it as live"],
  ["the bill can't be read", [{ on: SPEND, status: 404, times: Infinity }], "can't be read"],
])("a 404 drops, replaces and deletes nothing when %s", async (_, faults, message) => {
  const { pendra, gpu, newRun } = await serving();
  pendra.inject(
    ...faults,
    ...[LIST, POLL, "DELETE /compute/instances/{id}"].map((on) => ({ on, status: 404, times: Infinity })),
  );
  for (const method of ["read", "diff", "delete"])
    await expect(newRun()[method](gpu)).rejects.toThrow(message);
});

test("a new rental's early 404s aren't taken for its end", async () => {
  const { clock, pendra, provider, newRun } = virtualPendra({ listLagMs: 60_000 });
  const gpu = await provider.create();
  pendra.inject({ on: POLL, status: 404, times: Infinity });
  void clock.sleep(20_000).then(() => pendra.clearFaults());
  expect((await newRun().read(gpu)).id).toBe(gpu.id);
});

test('whenStopped "keep" doesn\'t keep a rental that never ran', async () => {
  const { pendra, provider, newRun } = virtualPendra();
  const gpu = await provider.create({ whenStopped: "keep" });
  pendra.stop(gpu.id);
  expect((await newRun().diff(gpu, { whenStopped: "keep" })).replaces).toEqual(["status"]);
});

test("diffs and reads of many GPUs share one list of rentals and one of workers", async () => {
  const { pendra, provider, newRun, pass } = virtualPendra();
  const gpus = (await provider.createAll(Array.from({ length: 10 }, (_, resource) => ({ resource })))).map(
    ({ value }) => value,
  );
  await pass(600_000);
  pendra.requests.length = 0;
  const later = newRun();
  for (const gpu of gpus) await later.diff(gpu).then(() => later.read(gpu));
  expect(pendra.requests.map(({ route }) => route)).toEqual([LIST, WORKERS]);
});

test.each([
  [{ maxPricePerHourGbp: 1 }, "it costs £1.15 an hour"],
  [{ requirePlacement: { region: "uk-cardiff" } }, 'region = "uk-london"'],
])("the new limit %j is warned of, fails the update, and stops nothing", async (limit, message) => {
  const { pendra, gpu, newRun } = await serving();
  const later = newRun();
  await later.diff(gpu, limit);
  expect(later.logs.warn).toEqual([expect.stringContaining(message)]);
  await expect(later.update(gpu)).rejects.toThrow(message);
  expect(pendra.billing()).toHaveLength(1);
});

test("state from a newer release, or edited by hand, is refused with the way out", async () => {
  const { gpu, newRun } = await serving();
  await expect(newRun().read({ ...gpu, outs: { ...gpu.outs, formatVersion: 4 } })).rejects.toThrow(
    "Upgrade the package",
  );
  await expect(newRun().delete({ ...gpu, outs: {} })).rejects.toThrow("pulumi stack import");
});

test("create refuses another key than the program saw, and never rents with the spare", async () => {
  const { pendra, newRun } = virtualPendra();
  await expect(
    newRun().create({ declaration: { keyFingerprint: fingerprint("pdr_sk_other") } }),
  ).rejects.toThrow("another API key");
  await expect(newRun({ configKey: "pdr_sk_revoked" }).create(L4)).rejects.toThrow("HTTP 401");
  expect(pendra.ledger()).toEqual([]);
});
