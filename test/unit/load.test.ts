import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decideSize } from "../../provider/actions/load";
import { readSettings } from "../../provider/api/settings";
import { Connection } from "../../provider/core/connection";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { SimulatedPendra } from "../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { INFLIGHT, L4, WORKERS } from "../support/pendra";

const LOG = "GET /usage/logs";
const MINUTE = 60_000;
const scale = { min: 1, max: 400, targetUtilisation: 0.5 };

/** A fleet whose GPUs are ready. Our clock is a day behind Pendra's, and stands still. */
function setUp(size, options = {}) {
  const start = Date.UTC(2027, 0, 4, 12);
  const pendra = new SimulatedPendra({
    speed: 1,
    now: () => start,
    boot: { phases: [], download: [] },
    ...options,
  });
  const rent = (order = L4) => (pendra.rent(order), pendra.ledger().at(-1).workerId);
  const workerIds = Array.from({ length: size }, () => rent());
  const clock = { now: () => start - 24 * 60 * MINUTE, sleep: async () => {}, random: () => 0 };
  const settings = readSettings({ PENDRA_API_KEY: SIMULATOR_KEY });
  const connect = () => new Connection(settings, clock, inMemoryTransport(pendra));
  const fleet = { scale, models: L4.models, current: { size, workerIds } };
  const decide = (changes, options) => decideSize(connect(), { ...fleet, ...changes }, options);
  const workers = () =>
    JSON.parse(
      pendra.answer({ method: "GET", url: "/api/v1/workers", headers: { authorization: SIMULATOR_KEY } })
        .body,
    ).workers;
  return { pendra, rent, workerIds, connect, fleet, decide, workers };
}

test("a fleet follows live traffic up and down, by Pendra's clock", async () => {
  const { pendra, decide } = setUp(2);
  pendra.playTraffic({ busySlots: 3.5, backfill: true });
  expect(await decide()).toMatchObject({ kind: "measured", size: 2, load: expect.closeTo(3.5, 0) });

  pendra.playTraffic({ busySlots: 12 });
  pendra.advance(4 * MINUTE);
  const overloaded = await decide();
  // Two GPUs keep only 8 slots busy, so the rest is from the queues.
  expect(overloaded.load).toBeGreaterThan(8);
  expect(overloaded.size).toBeGreaterThanOrEqual(6);

  pendra.playTraffic({ busySlots: 1 });
  pendra.advance(75 * MINUTE);
  expect((await decide()).reason).toMatch(
    /^1 GPU \(bounds 1 to 400\): 1\.0 slots busy, 1\.\d expected, 4 a GPU$/,
  );
});

test("a fleet doesn't shrink while the events that would show an outage can't be read", async () => {
  const { pendra, decide } = setUp(3);
  pendra.advance(75 * MINUTE);
  expect(await decide()).toMatchObject({ kind: "measured", size: 1 });
  pendra.inject({ on: "GET /workers/events", status: 503, times: Infinity });
  expect(await decide()).toMatchObject({ kind: "doubt", size: 3 });
});

test("a request counts unless it is for another model or a connected worker outside served it, and all count for a new fleet", async () => {
  const { pendra, rent, workerIds, decide } = setUp(1);
  const [outside, gone] = [rent(), rent()];
  pendra.setWorkerStatus(gone, "offline");
  const hour = { request_duration_ms: 60 * MINUTE };
  pendra.logRequests(workerIds[0], 1, "QWEN3.5:4B", hour);
  pendra.logRequests(gone, 2, L4.models[0], hour);
  pendra.logRequests(outside, 4, L4.models[0], hour);
  pendra.logRequests(gone, 8, "next", hour);
  const loadOf = async (changes) => Math.round((await decide(changes)).load);
  expect(await loadOf()).toBe(3);
  expect(await loadOf({ models: [...L4.models, "next"] })).toBe(11);
  // The fleet's workers still list the model that it is giving up.
  expect(await loadOf({ models: ["next"] })).toBe(11);
  expect(await loadOf({ current: undefined })).toBe(7);
  expect(await loadOf({ current: { size: 0, workerIds: [] } })).toBe(2);

  pendra.beginRequest(outside);
  expect([await loadOf(), await loadOf({ current: undefined })]).toEqual([3, 8]);
});

test("one short request in the log doesn't hide the long ones that are running", async () => {
  const { pendra, workerIds, decide } = setUp(4);
  for (const workerId of [...workerIds, ...workerIds]) pendra.beginRequest(workerId);
  pendra.advance(40 * MINUTE);
  pendra.logRequests(workerIds[0], 1, L4.models[0], { request_duration_ms: 400 });
  const { load, size } = await decide();
  expect(load).toBeCloseTo(8, 1);
  expect(size).toBeGreaterThanOrEqual(4);
});

test.each(["unhealthy", "offline"])(
  "a fleet that was %s doesn't shrink until it has served a while",
  async (status) => {
    const { pendra, workerIds, decide } = setUp(4);
    for (const id of workerIds) pendra.setWorkerStatus(id, status);
    pendra.advance(60 * MINUTE);
    expect(await decide()).toMatchObject({ kind: "doubt", size: 4 });
    for (const id of workerIds) pendra.setWorkerStatus(id, "healthy");
    pendra.advance(5 * MINUTE);
    expect(await decide()).toMatchObject({ kind: "doubt", size: 4 });
    pendra.advance(11 * MINUTE);
    expect(await decide()).toMatchObject({ kind: "measured", size: 1 });
  },
);

test("slots are the workers' own, or 4 while there is none", async () => {
  expect((await setUp(1, { slots: 16 }).decide()).reason).toMatch(/, 16 a GPU$/);
  expect((await setUp(1, { slots: 16 }).decide({ current: undefined })).reason).toMatch(/, 16 a GPU$/);
  expect((await setUp(0, { slots: 16 }).decide({ current: undefined })).reason).toMatch(
    /^1 GPU .*, 4 a GPU$/,
  );
});

test("a log of 60,000 rows takes 27 requests for two fleets, and gives the right load", async () => {
  const { pendra, connect, fleet } = setUp(1);
  pendra.playTraffic({ busySlots: 100, backfill: true });
  pendra.playTraffic({ busySlots: 17, seconds: 4, model: "other", backfill: true });
  const connection = connect();
  const decisions = await Promise.all(
    [fleet, { scale, models: ["other"] }].map((each) => decideSize(connection, each)),
  );
  expect(decisions.map(({ size }) => size)).toEqual([50, 9]);
  expect(pendra.usage.length).toBeGreaterThan(60_000);
  expect(pendra.requests).toHaveLength(27);
});

test("rows from before the last hour aren't read", async () => {
  const { pendra, workerIds, decide } = setUp(1);
  pendra.logRequests(workerIds[0], 5000);
  pendra.advance(61 * MINUTE);
  expect(await decide()).toMatchObject({ kind: "measured", load: 0 });
  expect(pendra.received(LOG)).toHaveLength(1);
});

const rows =
  (overrides) =>
  (pendra, [workerId]) =>
    pendra.logRequests(workerId, 5, L4.models[0], overrides);
test.each([
  ...[LOG, INFLIGHT, WORKERS].map((on) => [
    `${on} is down`,
    (pendra) => pendra.inject({ on, times: Infinity }),
    "HTTP 500",
  ]),
  [
    "the log is HTML",
    (pendra) => pendra.inject({ on: LOG, times: Infinity, status: 200, body: "<p>" }),
    "isn't JSON",
  ],
  ["rows have no time", rows({ created_at: "lately" }), "lack a readable"],
  ["rows are from the future", rows({ created_at: "2027-01-04T13:00:00Z" }), "lack a readable"],
  ["rows have no duration", rows({ request_duration_ms: null }), "lack a readable"],
  ["rows have no model", rows({ model: null }), "lack a readable"],
  [
    "the pages cover no time",
    (pendra) => pendra.logRequests("wrk-other", 26_000, "other"),
    "under 10 seconds",
  ],
  [
    "every worker is offline",
    (pendra, ids) => ids.forEach((id) => pendra.setWorkerStatus(id, "offline")),
    "connected",
  ],
])("the size is held, within the bounds, when %s", async (_, harm, words) => {
  const { pendra, workerIds, decide } = setUp(3);
  harm(pendra, workerIds);
  expect(await decide()).toMatchObject({ kind: "doubt", size: 3, reason: expect.stringContaining(words) });
  expect(await decide({ scale: { min: 1, max: 2 } })).toMatchObject({ kind: "doubt", size: 2 });
});

test("refused requests, one odd row and a passing fault are no cause for doubt", async () => {
  const { pendra, workerIds, decide } = setUp(3);
  pendra.playTraffic({ busySlots: 1.5, backfill: true });
  pendra.logRequests(workerIds[0], 500, null, { status_code: 404, request_duration_ms: null });
  pendra.logRequests(workerIds[0], 1, L4.models[0], { created_at: null });
  pendra.inject({ on: LOG }, { on: WORKERS });
  expect(await decide()).toMatchObject({ kind: "measured", size: 1 });
});

test.each(["usage:read", "workers:read"])(
  "a key with only %s is forbidden, unless the bounds leave no choice",
  async (has) => {
    const { pendra, decide } = setUp(3, { keys: { [SIMULATOR_KEY]: { permissions: [has] } } });
    const fixed = { scale: { min: 2, max: 2 } };
    expect(await decide(fixed)).toMatchObject({ kind: "fixed", size: 2 });
    expect(pendra.requests).toEqual([]);
    expect(await decide(fixed, { always: true })).toMatchObject({ kind: "fixed", size: 2 });
    expect(await decide()).toMatchObject({
      kind: "forbidden",
      size: 3,
      reason: expect.stringContaining("Usage & workers"),
    });
  },
);

test("the simulator spreads requests, queues them when it is full, and cuts off a stopped worker's", () => {
  const { pendra, workers } = setUp(2);
  const busy = () => workers().map(({ active_tasks, queue_depth }) => [active_tasks, queue_depth]);
  const counts = pendra.playTraffic({ busySlots: 100, seconds: 100 });
  pendra.advance(4000);
  expect(busy()).toEqual([
    [2, 0],
    [2, 0],
  ]);
  pendra.advance(10_000);
  expect(busy()).toEqual([
    [4, 3],
    [4, 3],
  ]);

  pendra.playTraffic({ busySlots: 0, seconds: 100 });
  pendra.stop(pendra.ledger()[1].id);
  pendra.advance(1000);
  expect(busy()).toEqual([
    [4, 6],
    [0, 0],
  ]);
  pendra.advance(10 * MINUTE);
  expect(counts).toEqual({ started: 14, late: 6, cutOff: 4, unserved: 0 });
  const durations = (status) =>
    pendra.usage.flatMap(({ row }) => (row.status_code === status ? row.request_duration_ms : []));
  expect(durations(200)).toEqual(Array(10).fill(100_000));
  expect(durations(499)).toHaveLength(4);
  expect(() => pendra.playTraffic({ busySlots: NaN })).toThrow("busySlots of 0 or more");
});

test("the simulator accounts for every request, overfills no worker, and keeps its log in order", async () => {
  const step = fc.record({
    busySlots: fc.nat(20),
    ms: fc.nat(90).map((s) => s * 1000),
    change: fc.constantFrom(-1, 0, 1),
  });
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 6 }), (steps) => {
      const { pendra, rent, workers } = setUp(1);
      const counts = pendra.playTraffic({ busySlots: 0 });
      let sent = 0;
      for (const { busySlots, ms, change } of steps) {
        pendra.playTraffic({ busySlots, seconds: 4 });
        if (change > 0) rent();
        if (change < 0 && pendra.billing()[0]) pendra.stop(pendra.billing()[0].id);
        pendra.advance(ms);
        sent += Math.floor((busySlots * ms) / 4000);
        const queued = workers().reduce((sum, { queue_depth }) => sum + queue_depth, 0);
        expect(counts.started + counts.unserved + queued).toBe(sent);
        expect(pendra.usage.length + pendra.inflight.size).toBe(counts.started);
        expect(Math.max(...workers().map(({ active_tasks }) => active_tasks))).toBeLessThanOrEqual(4);
      }
      const times = pendra.usage.map(({ row }) => row.created_at);
      expect(times).toEqual(times.toSorted());
    }),
    { seed: 1, numRuns: 50 },
  );
});
