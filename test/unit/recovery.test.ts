import { expect, test } from "vitest";
import { RENTAL_TYPE } from "../support/entry-types";
import { L4, LIST, POST, RENTAL_ONLY, WORKERS } from "../support/pendra";
import { urn, virtualPendra } from "../support/virtual";

const MINUTE = 60_000;
const SAME_LABEL = { ...L4, name: "test-dev-gpu" };
const billingIds = (pendra) => pendra.billing().map(({ id }) => id);

/** A world in which a run was killed just after its POST. */
async function afterKill(options, { rents = true } = {}) {
  const world = virtualPendra(options);
  const inputs = await world.provider.checked();
  world.stack.pendingCreates.push({ urn: urn("gpu"), type: RENTAL_TYPE, inputs, outputs: {} });
  const lost = rents && world.pendra.rent({ ...L4, name: `test-dev-gpu-${inputs.__claim.id}` });
  await world.pass(5000);
  return { ...world, lost, later: world.newRun() };
}

/** One in which a POST got no answer, and the create failed. */
async function afterNoAnswer(options, fault) {
  const world = virtualPendra(options);
  world.pendra.inject({ on: POST, status: 504, ...fault });
  const error = await world.provider.create().catch((error) => error);
  expect(error.failure.billing).toBe("unknown");
  const { id, outputs } = error.entry;
  world.stack.resources.push({ urn: urn("gpu"), type: RENTAL_TYPE, id, inputs: {}, outputs });
  return { ...world, error, entry: { id, outs: outputs, resource: "gpu" }, later: world.newRun() };
}

test.each([-3_600_000, 0, 3_600_000])(
  "an unanswered POST is found past a twin and a lagging list, with the server's clock %i ms from ours",
  async (skewMs) => {
    const { pendra, provider } = virtualPendra({ listLagMs: 55_000 });
    pendra.advance(skewMs);
    pendra.rent(SAME_LABEL);
    pendra.inject({ on: POST, afterEffect: true, status: 202, body: "<html>" });
    expect((await provider.create()).id).toBe(pendra.ledger()[1].id);
    expect(pendra.received(POST)).toHaveLength(1);
  },
);

test.each([
  ["the list of rentals is down for minutes", { on: LIST, times: 36 }],
  ["the list of workers is down for minutes", { on: WORKERS, times: 60 }],
  [
    "only the worker's events have its name",
    { on: WORKERS, times: Infinity, status: 200, body: { workers: [] } },
  ],
])("an unanswered POST is found when %s", async (_, fault) => {
  const { pendra, provider } = virtualPendra();
  pendra.inject({ on: POST, afterEffect: true }, fault);
  expect((await provider.create()).id).toBe(pendra.ledger()[0].id);
});

test.each([
  ["the key can't read workers", RENTAL_ONLY],
  ["its boot stalls", { boot: { stall: "boot" } }],
])("the only lookalike is named, and neither taken, doubled nor stopped, when %s", async (_, options) => {
  const { pendra, error, entry, later } = await afterNoAnswer(options, { afterEffect: true });
  const [id] = billingIds(pendra);
  expect(error.message).toMatch(new RegExp(`match the request: ${id}.*adoptId.*A GPU may be billing`));
  expect((await later.diff(entry)).replaces).toEqual(["status"]);
  await expect(later.create()).rejects.toThrow(id);
  await expect(later.delete(entry)).rejects.toThrow(id);
  expect((await later.read(entry)).id).toBe(entry.id);
  expect(billingIds(pendra)).toEqual([id]);
});

test("with no proof, adopting one of the lookalikes settles the order", async () => {
  const { pendra, entry, later } = await afterNoAnswer(RENTAL_ONLY, { afterEffect: true });
  const [adoptId] = billingIds(pendra);
  pendra.rent(L4);
  await later.diff(entry, { adoptId });
  await later.up({ adoptId });
  await later.delete(entry);
  expect(pendra.billing()).toHaveLength(2);
});

test("a rental that the list hid for longer than we assume is taken back, refreshed into place, or stopped", async () => {
  for (const command of ["up", "refresh", "destroy"]) {
    const { pendra, entry, later, pass } = await afterNoAnswer(
      { listLagMs: 5 * MINUTE },
      { afterEffect: true },
    );
    await pass(10 * MINUTE);
    const [id] = billingIds(pendra);
    if (command === "up") expect((await later.create()).id).toBe(id);
    if (command === "refresh") expect((await later.read(entry)).id).toBe(id);
    else await later.delete(entry);
    expect(billingIds(pendra)).toEqual(command === "destroy" ? [] : [id]);
  }
});

test("an unanswered POST that rented nothing is forgotten by the next run, but not with another key", async () => {
  const { pendra, entry, later, newRun } = await afterNoAnswer();
  pendra.keys.pdr_sk_stranger = { organisation: "another" };
  const stranger = newRun({ env: { PENDRA_API_KEY: "pdr_sk_stranger" } });
  await expect(stranger.create()).rejects.toThrow("another organisation's");
  await expect(stranger.delete(entry)).rejects.toThrow("another organisation's");
  expect(await later.read(entry)).toBeUndefined();
  await later.create();
  expect(pendra.ledger()).toHaveLength(1);
});

test("a create that is called again with its claim sends no second POST", async () => {
  const { clock, pendra, provider } = virtualPendra({ listLagMs: 3 * MINUTE });
  pendra.inject({ on: POST, afterEffect: true, status: 504 });
  const request = { urn: urn("gpu"), inputs: await provider.checked() };
  await expect(clock.run(provider.rental.create(request))).rejects.toThrow("wasn't sent again");
  await clock.run(clock.sleep(3 * MINUTE));
  expect((await clock.run(provider.rental.create(request))).id).toBe(pendra.ledger()[0].id);
  expect(pendra.received(POST)).toHaveLength(1);
});

test("a killed run's rental is taken back if it fits, and stopped if it doesn't", async () => {
  const fits = await afterKill();
  expect((await fits.later.create()).id).toBe(fits.lost);
  expect(fits.pendra.received(POST)).toEqual([]);

  const differs = await afterKill();
  const { id } = await differs.later.create({ models: ["qwen3.6:27b"] });
  expect(billingIds(differs.pendra)).toEqual([id]);
  expect(id).not.toBe(differs.lost);
});

test("another resource's lost rental is stopped at the program's last GPU, and not before", async () => {
  const { pendra, lost, later } = await afterKill();
  await later.create({ resource: "first" });
  expect(billingIds(pendra)).toContain(lost);
  await later.create({ resource: "last", declaration: { isLast: true } });
  expect(billingIds(pendra)).toHaveLength(2);
  expect(billingIds(pendra)).not.toContain(lost);
});

test("a run that was killed before its POST holds the next one up only while a twin is unnamed", async () => {
  const { pendra, later } = await afterKill({}, { rents: false });
  const theirs = pendra.rent(SAME_LABEL);
  const { id } = await later.create();
  expect(billingIds(pendra)).toEqual([theirs, id]);
  expect(pendra.ledger()[1].createdAt).toBeGreaterThan(pendra.ledger()[0].startedAt);
});

test.each([
  ["succeeded", { same: 3 }, 2],
  ["failed", { same: 3 }, 1],
  ["succeeded", { same: 1 }, 1],
])(
  "after a later up that %s with %j, a pending create leaves %i billing",
  async (result, resourceChanges, count) => {
    const { clock, pendra, stack, later } = await afterKill();
    stack.history.unshift({
      kind: "update",
      startTime: new Date(clock.now()).toISOString(),
      result,
      resourceChanges,
    });
    await later.create({ declaration: { isLast: true } });
    expect(pendra.billing()).toHaveLength(count);
  },
);

test("preview says once that a key can't recover a lost rental, and leaves the claim open", async () => {
  const { provider } = virtualPendra(RENTAL_ONLY);
  for (const resource of ["a", "b"]) {
    const inputs = await provider.checked({ resource, declaration: { isUpdate: false } });
    expect(inputs.__claim).toBe("04da6b54-80e4-46f7-96ec-b56ff0331ba9");
  }
  expect(provider.logs.info.filter((line) => line.includes("can't recover"))).toHaveLength(1);
});
