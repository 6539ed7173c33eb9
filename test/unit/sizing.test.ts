import * as fc from "fast-check";
import { expect, test } from "vitest";
import { replay } from "../../bench/scaling/replay";
import { ourRule } from "../../bench/scaling/rules";
import { requestsOf, syntheticTraces } from "../../bench/scaling/traffic";
import { explainSize } from "../../provider/rules/sizing";
import { sizeFleet } from "../../provider/testing";

const now = Date.UTC(2027, 0, 4, 12);
const WIDE = { min: 1, max: 100 };
const IDLE = { now, size: 1, slots: 4, running: 0, waiting: 0, requests: [] };

/** Evenly spaced requests. `busy` is a number of slots, or a function of the minutes ago. */
function traffic(busy, seconds = 8) {
  const [requests, durationMs] = [[], seconds * 1000];
  let [owed, running] = [0, 0];
  for (let ago = 3600 + seconds; ago > 0; ago--) {
    for (owed += (busy.call?.(null, ago / 60) ?? busy) / seconds; owed >= 1; owed--) {
      if (ago < seconds) running++;
      else requests.push({ finishedAt: now - (ago - seconds) * 1000, durationMs });
    }
  }
  return { ...IDLE, requests, running };
}

test.each([
  [0.5, 1],
  [3, 2],
  [10, 4],
  [45, 16],
  [95, 34],
])("a steady %d busy slots get %i GPUs", (busy, size) => {
  expect(sizeFleet(WIDE, traffic(busy))).toBe(size);
});

test.each([1, 8, 60, 600])("the load is measured in slots, for requests of %i s", (seconds) => {
  const sizing = explainSize({ ...WIDE, targetUtilisation: 0.5 }, traffic(23, seconds));
  expect(sizing.load).toBeCloseTo(23, 0);
  expect(sizing.size).toBe(12);
});

test("targetUtilisation is met exactly where it can be, and goes by the GPU's slots", () => {
  const scale = { ...WIDE, targetUtilisation: 0.6 };
  expect([4, 10].map((slots) => sizeFleet(scale, { ...traffic(12), slots }))).toEqual([5, 2]);
});

test("long requests get more headroom, since a wait for a slot is longer", () => {
  expect(sizeFleet(WIDE, traffic(10, 120))).toBeGreaterThan(sizeFleet(WIDE, traffic(10, 2)));
});

test("a rise is met ahead of time, and a step by little over twice its height", () => {
  expect(
    sizeFleet(
      WIDE,
      traffic((ago) => 40 - ago / 2),
    ),
  ).toBeGreaterThan(sizeFleet(WIDE, traffic(40)));
  for (const minutes of [5, 10, 20]) {
    const size = sizeFleet(
      WIDE,
      traffic((ago) => (ago < minutes ? 40 : 2)),
    );
    expect(size * 4).toBeGreaterThan(40);
    expect(size * 4).toBeLessThanOrEqual(84);
  }
});

test("a fall never grows the fleet, a short lull keeps it, and an hour's quiet leaves min", () => {
  const steady = sizeFleet(WIDE, traffic(40));
  const after = (minutes) => sizeFleet(WIDE, { ...traffic((ago) => (ago < minutes ? 0 : 40)), size: steady });
  const sizes = [2, 5, 10, 20, 40, 61].map(after);
  expect([sizes[0], sizes[1], sizes.at(-1)]).toEqual([steady, steady, 1]);
  expect(sizes).toEqual(sizes.toSorted((a, b) => b - a));
});

test("a queue grows the fleet, and requests in flight hold it up while the log is empty", () => {
  expect(sizeFleet(WIDE, { ...traffic(10), size: 4, waiting: 100 })).toBeGreaterThan(4);
  expect(sizeFleet(WIDE, { ...IDLE, running: 30, size: 10 })).toBeGreaterThanOrEqual(10);
  expect(sizeFleet(WIDE, { ...IDLE, running: 1, size: 2 })).toBeLessThanOrEqual(2);
});

test("a flood of tiny requests, or one that ran all day, is only the slots that it took", () => {
  const steady = { ...traffic(9), size: 4 };
  const tiny = Array(20_000).fill({ finishedAt: now, durationMs: 1 });
  const endless = [{ finishedAt: now, durationMs: 86_400_000 }];
  for (const more of [tiny, endless])
    expect(sizeFleet(WIDE, { ...steady, requests: [...steady.requests, ...more] })).toBe(4);
});

test("a log that covers less than the hour gives the same size, by its span", () => {
  const whole = traffic(45);
  for (const spanMs of [30_000, 150_000, 900_000]) {
    const requests = whole.requests.filter(({ finishedAt }) => finishedAt >= now - spanMs);
    expect(explainSize(WIDE, { ...whole, requests }, spanMs).size).toBe(sizeFleet(WIDE, whole));
  }
});

test("a lull in a log that covers a minute gives up one GPU of eight", () => {
  expect(explainSize(WIDE, { ...IDLE, size: 8 }, 60_000).size).toBe(7);
});

test("one long request in the log doesn't make a burst look an hour old", () => {
  const requests = [...traffic(0.1).requests, { finishedAt: now, durationMs: 3_600_000 }];
  expect(sizeFleet(WIDE, { ...IDLE, requests, waiting: 40 })).toBeLessThanOrEqual(6);
});

test("the last GPU stays while the hour has had a request, and the reason names the window", () => {
  const scale = { min: 0, max: 8, schedule: [{ during: "* 13 * * *", timeZone: "UTC", min: 3 }] };
  expect(sizeFleet(scale, IDLE)).toBe(0);
  expect(sizeFleet(scale, { ...IDLE, requests: [{ finishedAt: now - 3_000_000, durationMs: 50 }] })).toBe(1);
  expect(explainSize(scale, { ...IDLE, now: now + 3_600_000 }).reason).toBe(
    '3 GPUs (bounds 3 to 8 during "* 13 * * *"): 0.0 slots busy, 0.0 expected, 4 a GPU',
  );
});

test("a bad scale or load is an error", () => {
  expect(() => sizeFleet({ min: 2, max: 1 }, IDLE)).toThrow("min (2) is above max (1)");
  for (const bad of [
    { slots: 0 },
    { running: NaN },
    { waiting: undefined },
    { requests: [{ finishedAt: now }] },
  ])
    expect(() => sizeFleet(WIDE, { ...IDLE, ...bad })).toThrow("must be 0 or more");
});

test("any load gives a size within the bounds that holds what is running, stays put, and never falls as a queue grows", async () => {
  const request = fc.record({
    finishedAt: fc.integer({ min: now - 4e6, max: now + 2000 }),
    durationMs: fc.nat(1e7),
  });
  const loads = fc.record({
    size: fc.nat(60),
    slots: fc.integer({ min: 1, max: 64 }),
    running: fc.nat(200),
    waiting: fc.oneof(fc.nat(5), fc.nat()),
    requests: fc.array(request, { maxLength: 50 }),
  });
  const targets = fc.constantFrom(undefined, 0.01, 0.6, 1);
  await fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 5 }),
      fc.nat(495),
      targets,
      loads,
      (min, more, targetUtilisation, given) => {
        const [scale, load] = [
          { min, max: min + more, targetUtilisation },
          { ...given, now },
        ];
        const size = sizeFleet(scale, load);
        expect(Number.isInteger(size) && size >= min && size <= scale.max).toBe(true);
        expect(size).toBeGreaterThanOrEqual(Math.min(load.running / load.slots, scale.max));
        expect(sizeFleet(scale, { ...load, size })).toBe(size);
        expect(sizeFleet(scale, { ...load, waiting: 2 * load.waiting + 100 })).toBeGreaterThanOrEqual(size);
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});

test("replayed, a day costs well under the fleet sized for its peak, with under 1% of requests late", () => {
  for (const { name, counts } of syntheticTraces()) {
    const { gpuHours, late } = replay(
      requestsOf({ name, counts: counts.slice(0, 144) }, 14),
      3,
      ourRule(WIDE),
    );
    expect(gpuHours / (5 * 24)).toBeLessThan(0.75);
    expect(late).toBeLessThan(0.01);
  }
});

test("the replay's queue agrees with Erlang's formula", () => {
  // With 7 of 8 slots busy, 64% wait. For durations with a coefficient of variation of 0.8, about 14% wait over 10 s.
  const { late, gpuHours } = replay(requestsOf({ name: "flat", counts: Array(288).fill(1) }, 7), 2, () => 2);
  expect(late).toBeGreaterThan(0.11);
  expect(late).toBeLessThan(0.17);
  expect(gpuHours).toBe(96);
});
