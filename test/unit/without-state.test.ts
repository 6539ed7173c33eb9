import { expect, test, vi } from "vitest";
import { PendraError } from "../../provider/base/errors";
import { POST } from "../support/pendra";
import { serving, virtualPendra } from "../support/virtual";

const down = (backend, method = "exportStack") =>
  vi.spyOn(backend, method).mockRejectedValue(new PendraError("The backend answered 503."));

test.each([
  ["the export fails", ({ backend }) => void down(backend), "503"],
  ["the history can't be read", ({ backend }) => void down(backend, "history"), "503"],
  ["checkpoints are skipped", () => ({ PULUMI_SKIP_CHECKPOINTS: " True" }), "PULUMI_SKIP_CHECKPOINTS"],
])("when %s, an up rents nothing unless it is told to", async (_, arrange, cause) => {
  const world = virtualPendra();
  const env = arrange(world);
  await expect(world.newRun({ env }).create()).rejects.toThrow(
    new RegExp(`${cause}.*PENDRA_UNSAFE_WITHOUT_STATE`),
  );
  expect(world.pendra.received(POST)).toEqual([]);

  const unsafe = world.newRun({ env: { ...env, PENDRA_UNSAFE_WITHOUT_STATE: "true" } });
  await unsafe.create();
  expect(unsafe.logs.warn).toEqual([expect.stringContaining(cause)]);
});

test("with no state, an up keeps a removed GPU and an expired one, and a destroy stops both", async () => {
  const args = { resource: "brief", expireAfter: "1m" };
  const { backend, gpu, newRun, pendra, provider } = await serving();
  const brief = await provider.up(args);
  down(backend);
  const up = newRun();
  await up.diff(brief, args);
  await expect(up.update(brief)).rejects.toThrow("couldn't be read");
  await expect(up.delete(gpu)).rejects.toThrow("couldn't be read");
  expect(pendra.billing()).toHaveLength(2);

  const destroy = newRun();
  for (const entry of [gpu, brief]) await destroy.delete(entry);
  expect(pendra.billing()).toEqual([]);
  expect(destroy.logs.warn).toEqual([expect.stringContaining("This run goes on")]);
});

test("a failure to read the state isn't kept for the rest of the run", async () => {
  const { backend, provider, pendra } = virtualPendra();
  const spy = down(backend);
  await expect(provider.create()).rejects.toThrow("503");
  spy.mockRestore();
  await provider.create();
  expect(pendra.billing()).toHaveLength(1);
});

test("an export that hangs holds a destroy up once, not once for each GPU", async () => {
  const { backend, clock, newRun, provider, pendra } = virtualPendra();
  const gpus = (await provider.createAll([{ resource: "a" }, { resource: "b" }])).map(({ value }) => value);
  backend.exportStack = () => clock.sleep(60_000).then(() => Promise.reject(new PendraError("No answer.")));
  const destroy = newRun();
  await destroy.delete(gpus[0]);
  const began = clock.now();
  await destroy.delete(gpus[1]);
  expect(clock.now() - began).toBeLessThan(5000);
  expect(pendra.billing()).toEqual([]);
});

test("an export that lacks an entry which the engine has shown is another stack's", async () => {
  const { gpu, newRun, stack } = await serving();
  stack.resources.length = 0;
  const later = newRun();
  await later.diff(gpu, { generation: 2 });
  await expect(later.create({ generation: 2 })).rejects.toThrow("another stack");
});
