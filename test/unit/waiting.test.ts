import { expect, test } from "vitest";
import { PendraError } from "../../provider/base/errors";
import { AUDIT, DELETE, L4, LIST, POLL, RENTAL_ONLY } from "../support/pendra";
import { virtualPendra } from "../support/virtual";

const MINUTE = 60_000;

test("a key with only the rental permission runs the whole lifecycle, with no warning", async () => {
  const { pendra, provider, newRun } = virtualPendra(RENTAL_ONLY);
  expect(await provider.check()).toBe("");
  const gpu = await provider.up();
  const later = newRun();
  expect((await later.read(gpu)).id).toBe(gpu.id);
  await later.delete(gpu);
  expect(pendra.billing()).toEqual([]);
  expect([...provider.logs.warn, ...later.logs.warn]).toEqual([]);
});

test.each([{}, RENTAL_ONLY])(
  "a download that begins 4 s after connecting is waited for (%#)",
  async (options) => {
    const { pendra, provider } = virtualPendra({ ...options, boot: { phases: [], downloadDelaySeconds: 4 } });
    await provider.up();
    expect(pendra.ledger()[0].readyAt).toBeDefined();
  },
);

test("a lagging list can't make a downloading GPU look ready", async () => {
  const { pendra, provider } = virtualPendra({
    ...RENTAL_ONLY,
    listLagMs: 20_000,
    boot: { downloadDelaySeconds: 4.9 },
  });
  const created = (await provider.createAll(["a", "b"].map((resource) => ({ resource })))).map(
    ({ value }) => value,
  );
  await provider.wait(created[0]);
  expect(pendra.ledger()[0].readyAt).toBeDefined();
});

test("a worker that lacks a model after a minute fails the wait, and another spelling only warns", async () => {
  const { pendra, provider, newRun } = virtualPendra();
  pendra.nextBoot({ installed: [] }, { installed: ["Qwen/3.5-4B"] });
  await expect(provider.up()).rejects.toThrow(/lists only these models: none.*It was stopped/);
  const [{ readyAt, stoppedAt }] = pendra.ledger();
  expect(stoppedAt - readyAt).toBeGreaterThanOrEqual(MINUTE);

  const later = newRun();
  await later.up();
  expect(later.logs.warn).toEqual([expect.stringContaining("lists its models as Qwen/3.5-4B")]);
});

test("20 minutes without progress fail the wait, and a slow boot that moves doesn't", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.nextBoot({ download: [[3 * 3600, 100]] }, { stall: "boot" });
  await provider.up();
  await expect(provider.up()).rejects.toThrow(
    /no progress for 20 minutes. Last seen: provisioning: pulling_image/,
  );
  expect(pendra.ledger().map(({ status }) => status)).toEqual(["running", "stopped"]);
});

test("an unknown status is neither ready nor gone", async () => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({
    on: POLL,
    status: 200,
    times: 50,
    body: { id: "x", status: "migrating", connected: true },
  });
  await provider.up();
  expect(pendra.ledger()).toMatchObject([{ status: "running", readyAt: expect.any(Number) }]);
});

test("a missing audit record is a warning, unless requirePlacement needs it", async () => {
  const { pendra, provider } = virtualPendra({ boot: { placement: null } });
  expect((await provider.up()).ready.placement).toBeNull();
  expect(provider.logs.warn).toEqual([expect.stringContaining("pulumi refresh")]);
  await expect(provider.up({ requirePlacement: { region: "uk-london" } })).rejects.toThrow(
    "no readable audit record",
  );
  expect(pendra.billing()).toHaveLength(1);
});

test.each([
  [
    { requirePlacement: { "operator.country": "GB" } },
    {},
    "(the fields are: delivered_tier_id, operator.legal_entity, operator.domicile, region)",
  ],
  [{ requirePlacement: { region: ["uk-cardiff"] } }, {}, 'region = "uk-london"'],
  [{ requirePlacement: { region: "uk" } }, { placement: { region: ["uk", "us"] } }, 'region = "uk, us"'],
  [{ requirePlacement: { region: "uk" } }, { placement: { region: null } }, 'region = "null"'],
  [{ maxPricePerHourGbp: 1.2 }, { pricePerHourGbp: 1.3 }, "it costs £1.30 an hour"],
])(
  "a rental that breaks %j is stopped for free, though nothing is waiting for it",
  async (limits, boot, message) => {
    const { pendra, provider, pass } = virtualPendra({ boot });
    const created = await provider.create(limits);
    await pass(10 * MINUTE);
    expect(pendra.ledger()).toMatchObject([{ status: "stopped", startedAt: undefined }]);
    await expect(provider.wait(created)).rejects.toThrow(message);
  },
);

test("requirePlacement passes whatever the letter case", async () => {
  const { ready } = await virtualPendra().provider.up({
    requirePlacement: { "operator.domicile": [" gb", "IE"] },
  });
  expect(ready.placement.operator.domicile).toBe("GB");
});

test.each([
  ["never started", { stall: "boot" }, {}, "stopped", "isn't billing"],
  ["has started", { stall: "download" }, {}, "running", "is still billing"],
  ["was adopted", { stall: "boot" }, { adopts: true }, "provisioning", "will bill as soon as it connects"],
  [
    "serves, against its limits",
    {},
    { requirePlacement: { region: "elsewhere" } },
    "stopped",
    "isn't billing",
  ],
])(
  "a resumed wait that fails, over a rental that %s",
  async (_, boot, { adopts, ...limits }, status, billing) => {
    const { pendra, provider, newRun, pass } = virtualPendra({ boot });
    const args = { ...limits, ...(adopts && { adoptId: pendra.rent(L4) }) };
    const gpu = await provider.create(args);
    provider.controller.abort(new PendraError("Cancelled."));
    await pass(5 * MINUTE);

    const later = newRun();
    await later.diff(gpu, args);
    await expect(later.wait(gpu)).rejects.toThrow(`Rental ${gpu.id} ${billing}`);
    expect(pendra.ledger()[0].status).toBe(status);
  },
);

test("a provider that has outlived its engine doesn't stop a rental that has started", async () => {
  const { pendra, provider, pass } = virtualPendra({ boot: { stall: "download" } });
  await provider.create();
  provider.engine.alive = false;
  await pass(60 * MINUTE);
  expect(pendra.received(DELETE)).toEqual([]);
});

test("boots share list calls, however many there are, and one that isn't listed is asked for by id", async () => {
  const pollsFor = async (count, listLagMs = 0) => {
    const { pendra, newRun } = virtualPendra({ rentIntervalSeconds: 0, listLagMs });
    const ids = Array.from({ length: count }, () => pendra.rent(L4));
    const provider = newRun();
    const adopted = await provider.createAll(ids.map((adoptId) => ({ adoptId, resource: adoptId })));
    pendra.requests.length = 0;
    await provider.waitAll(adopted.map(({ value }) => value));
    expect(pendra.received(AUDIT)).toHaveLength(count);
    return {
      list: pendra.received(LIST).length,
      all: pendra.requests.length - count,
      byId: pendra.received(POLL).length,
    };
  };
  const few = await pollsFor(2);
  expect(few.byId).toBe(0);
  expect(await pollsFor(100)).toEqual(few);
  expect((await pollsFor(2, 60 * MINUTE)).byId).toBeGreaterThan(0);
});
