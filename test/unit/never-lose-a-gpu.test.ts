import { expect, test } from "vitest";
import hardCases from "../support/sequences/hard-cases.json";
import { play } from "../support/sequences/play";
import { OVERLOAD, SIMPLEST } from "../support/sequences/scenarios";
import { playSeeds } from "../support/sequences/seeds";

const SEQUENCES = 500;

/** The property is worth something only if the sequences reach every hard case. */
const AT_LEAST = {
  "unanswered POSTs": 100,
  "kills in a POST": 50,
  "other kills": 50,
  "sequences that had lost a GPU": 25,
  twins: 25,
  "reads of the state that fail": 100,
  "ups with two providers": 100,
  "targeted ups": 50,
  "removals from the state": 1,
  "stops by reap": 1,
  "stops by recover": 1,
  "troubles: offline": 100,
  "troubles: stale": 100,
  "troubles: unhealthy": 100,
  "troubles: loses its model": 100,
  "workers that come back": 100,
  "stops of a fleet's serving GPU": 200,
  "spares taken": 20,
  "commands that find two members holding one GPU": 1,
  "scaled fleets that grow": 50,
  "scaled fleets that shrink": 50,
  "stacks brought to their program's state": 250,
  "forecasts of an up that rents or stops": 100,
};

test(
  `the promise holds, and status and cost foretell an up, in ${SEQUENCES} sequences of commands and faults`,
  { timeout: 300_000 },
  async () => {
    const { tallies, failures } = await playSeeds(Array.from({ length: SEQUENCES }, (_, index) => index + 1));
    expect(failures, "`node scripts/sequences.mjs --explain <seed>` shows what happened").toEqual({});
    for (const [what, least] of Object.entries(AT_LEAST))
      expect(tallies[what] ?? 0, what).toBeGreaterThanOrEqual(least);
  },
);

test.each(Object.entries(hardCases))("it no longer happens that %s", async (_, scenarios) => {
  const counted = [];
  for (const scenario of scenarios) await play(scenario, (what) => counted.push(what));
  expect(counted.filter((what) => what === "rentals").length).toBeGreaterThanOrEqual(scenarios.length);
});

const fleetOf = (size) => ({ does: "resize a fleet", fleet: "chat", size });
const ROLL = { does: "roll a fleet", fleet: "chat", by: "generation" };
const SCALE = { does: "scale a fleet", fleet: "chat", bounds: [1, 2], busySlots: OVERLOAD };
const KILLED = { crash: { inPost: true } };

// The random sequences take thousands of tries to reach each of these.
test.each([
  {
    name: "a halted rollout goes on when Pendra has forgotten its new GPUs",
    steps: [
      fleetOf(2),
      { ...ROLL, boots: { nth: "all", fault: { trouble: "is forgotten", afterMs: 27_000 } } },
    ],
    rentals: 6,
  },
  {
    name: "a fleet with maxSurge leaves another resource's lost GPU to be taken back",
    steps: [{ does: "add", which: 0, ...KILLED }],
    edit: fleetOf(2),
    rentals: 3,
  },
  {
    name: "a create that has both a spare and a lost GPU keeps the one that cost names",
    steps: [fleetOf(1), { ...ROLL, boots: { nth: 0, fault: "fails" } }, { does: "nothing", ...KILLED }],
    edit: { does: "revert" },
    rentals: 3,
  },
  {
    name: "an unreadable state doesn't take an overloaded fleet to the size that a failed run stored",
    steps: [SCALE, { ...ROLL, busySlots: 0, skips: 0 }, { ...SCALE, unreadableState: "at first" }],
    rentals: 4,
  },
  {
    name: "status names a GPU that two members hold",
    steps: [
      fleetOf(2),
      { ...fleetOf(1), troubles: [{ trouble: "is stopped", which: 0 }], crash: { afterMs: 650 } },
    ],
    edit: fleetOf(2),
    rentals: 3,
  },
  {
    name: "--replace with deleteBeforeReplace takes no spare",
    chat: { deleteBeforeReplace: true },
    steps: [fleetOf(2), { ...fleetOf(1), replaces: 0 }],
    rentals: 3,
  },
  {
    name: "cost doesn't count an expiry that another holder puts off",
    steps: [
      { does: "add", which: 0, expiry: "expireAfter" },
      { does: "adopt", into: "its own GPU, renamed", which: 0, troubles: [{ trouble: "stale", which: 0 }] },
      { does: "come back", isLater: true },
    ],
    rentals: 1,
  },
])("$name", async ({ steps, edit, rentals, chat = { maxSurge: 1 } }) => {
  const counted = [];
  const scenario = {
    ...SIMPLEST,
    steps,
    fleets: { chat },
    fleetsFirst: true,
    ending: { by: "up", edit },
    seed: 1,
  };
  await play(scenario, (what) => counted.push(what));
  expect(counted.filter((what) => what === "rentals")).toHaveLength(rentals);
  expect(counted).toContain("forecasts held against an up");
});
