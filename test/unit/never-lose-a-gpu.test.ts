import { expect, test } from "vitest";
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
  "spares taken": 10,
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
