import * as fc from "fast-check";

const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ weight: oneIn - 1, arbitrary: fc.constant(undefined) }, arbitrary);
const flag = (oneIn) => sometimes(fc.constant(true), oneIn);
const oneOf = fc.constantFrom;
/** Picks one of whatever there is at that step. */
const which = fc.nat(11);
/** While the engine compares, while a GPU boots, or while a fleet rolls. */
const moment = fc.oneof(fc.nat(1500), fc.nat(10_000), fc.nat(200_000));

const sickness = oneOf("offline", "offline", "stale", "unhealthy", "loses its model");
const trouble = {
  trouble: fc.oneof({ weight: 3, arbitrary: sickness }, oneOf("is stopped", "is stopped", "is forgotten")),
  /** After this long, a worker is well again. */
  forMs: sometimes(moment, 3),
};

/** What goes wrong with the GPUs that an `up` rents: with one of them, or with all. */
const boots = fc.record({
  nth: oneOf(0, 0, 1, 2, "all"),
  fault: fc.oneof(
    oneOf("fails", "fails", "is unhealthy", "is misplaced"),
    fc.record({ ...trouble, afterMs: fc.integer({ min: 1000, max: 70_000 }) }),
  ),
});

const command = {
  crash: sometimes(fc.record({ afterMs: moment, inPost: fc.boolean(), cliOnly: fc.boolean() }), 4),
  /** Long enough after the last command for a GPU to have expired, or to count as dead. */
  isLater: flag(4),
  unreadableState: sometimes(oneOf("at first", "now and then", "throughout"), 6),
  deletesInTurn: flag(3),
};

/** More slots than the largest fleet has. */
export const OVERLOAD = 20;

const up = {
  /** The load on a scaled fleet, from this step on. */
  busySlots: oneOf(0, 0, 5, OVERLOAD),
  ...command,
  continueOnError: flag(2),
  retries: sometimes(fc.constant(2), 3),
  skips: sometimes(which, 10),
  replaces: sometimes(which, 10),
  targets: sometimes(fc.record({ which, scope: oneOf("a GPU", "its rental alone", "its fleet") }), 10),
  boots: sometimes(boots, 3),
  /** What befalls any GPU, from just before the command begins. */
  troubles: fc.array(fc.record({ ...trouble, which, afterMs: sometimes(moment, 2) }), { maxLength: 2 }),
};

const expiry = oneOf("expireAfter", "expireWhenIdle");
const hasSecondProvider = flag(4);
const fleet = oneOf("chat", "chat", "chat", "chat", "embed");
const size = oneOf(1, 2, 3, 4, 1, 2, 3, 0);

/** Each kind of edit, how common it is, and its details. */
const EDITS = {
  nothing: [5, {}],
  add: [3, { which, hasSecondProvider, deleteBeforeReplace: flag(4), expiry: sometimes(expiry, 2) }],
  change: [3, { which, dropsExpiry: flag(3) }],
  revert: [4, {}],
  remove: [2, { which }],
  rename: [2, { which, hasSecondProvider }],
  "rename by alias": [1, { which }],
  adopt: [2, { which, hasSecondProvider, into: oneOf("a new name", "an old name", "its own GPU, renamed") }],
  "roll a fleet": [
    5,
    {
      fleet,
      by: oneOf("generation", "generation", "models", "a canary"),
      canaries: fc.nat(2),
      size: sometimes(size, 4),
    },
  ],
  "resize a fleet": [5, { fleet, size }],
  /** Each range is its least size, and how many more it allows. */
  "scale a fleet": [
    3,
    {
      fleet: fc.constant("chat"),
      bounds: fc.tuple(oneOf(1, 1, 2), oneOf(1, 2, 2, 0)),
      window: sometimes(fc.tuple(oneOf(0, 1, 3), oneOf(0, 1)), 3),
    },
  ],
  "remove a fleet": [1, { fleet }],
};
const edits = (names, fields) =>
  names.map((does) => ({
    weight: EDITS[does][0],
    arbitrary: fc.record({ does: fc.constant(does), ...EDITS[does][1], ...fields }),
  }));

const step = fc.oneof(
  ...edits(Object.keys(EDITS), up),
  {
    weight: 3,
    arbitrary: fc.record({
      does: oneOf("refresh", "destroy", "recover", "reap"),
      ...command,
      isLater: flag(2),
      isDeaf: flag(3),
    }),
  },
  {
    weight: 3,
    arbitrary: fc.record({
      does: oneOf("serve a request", "rent a twin", "remove from the state", "come back"),
      which,
    }),
  },
);

// An empty stack has nothing to go wrong, so the first step rents something, and often all goes well.
const first = fc.oneof(
  ...edits(["add", "resize a fleet"], { isCalm: fc.constant(true) }),
  ...edits(["add", "resize a fleet", "scale a fleet"], up),
);

/** It is killed at about the time when a sick member takes a spare, which two members may then hold. */
const shrinkCutShort = fc.record({
  does: fc.constant("resize a fleet"),
  fleet: fc.constant("chat"),
  size: oneOf(1, 1, 2),
  troubles: fc.tuple(fc.record({ ...trouble, which: fc.nat(1) })),
  crash: fc.record({ afterMs: fc.integer({ min: 600, max: 1200 }) }),
});

/** A fleet's hard cases take several steps in a row, which a free mix would seldom give. */
const daysOfAFleet = fc.tuple(
  fc.record({
    does: fc.constant("resize a fleet"),
    fleet: fc.constant("chat"),
    size: oneOf(2, 2, 3, 4),
    isCalm: fc.constant(true),
  }),
  sometimes(shrinkCutShort, 3).map((step) => step ?? []),
  fc.array(
    fc.oneof(
      ...edits(["roll a fleet", "resize a fleet"], {
        ...up,
        fleet: fc.constant("chat"),
        boots: sometimes(boots, 2),
      }),
      ...edits(["revert", "scale a fleet"], up),
      { weight: 2, arbitrary: fc.record({ does: fc.constant("nothing"), ...up }) },
      { weight: 1, arbitrary: fc.record({ does: oneOf("come back", "refresh") }) },
    ),
    { minLength: 1, maxLength: 4 },
  ),
);

const fleetSettings = fc.record({
  maxSurge: oneOf(undefined, 1, 1, 2),
  whenOffline: sometimes(fc.constant("keep"), 8),
  expiry: sometimes(expiry, 10),
  deleteBeforeReplace: flag(8),
  hasSecondProvider,
});

const scenario = fc.record({
  steps: fc
    .oneof(fc.tuple(first, fc.array(step, { maxLength: 6 })), daysOfAFleet)
    .map((steps) => steps.flat()),
  faultRate: oneOf(0, 0, 0.1, 0.3, 0.5),
  listLagMs: oneOf(0, 5000, 50_000),
  notFoundForMs: oneOf(0, 0, 3000, 20_000),
  readsWorkers: oneOf(true, true, false),
  backend: oneOf("file", "cloud"),
  fleets: fc.record({ chat: fleetSettings, embed: fleetSettings }),
  fleetsFirst: flag(2),
  bootsSlowly: flag(4),
  /** The worker list drops one that has been offline for a minute, and not an hour. */
  forgetsWorkers: flag(2),
  /** Once the faults have stopped. */
  ending: fc.record({
    by: oneOf("up", "up", "up", "recover"),
    isLater: flag(2),
    staysSick: sometimes(oneOf("if offline", "always"), 2),
    edit: sometimes(fc.oneof(...edits(Object.keys(EDITS), {})), 2),
    busySlots: up.busySlots,
    foretellsBoth: flag(4),
    isDeaf: flag(3),
    deletesInTurn: flag(3),
  }),
  seed: fc.integer(),
});

export const scenarioOf = async (seed) =>
  (await fc.sample(scenario, { seed, numRuns: 1, unbiased: true }))[0];

export const SIMPLEST = { faultRate: 0, listLagMs: 0, notFoundForMs: 0, readsWorkers: true, backend: "file" };
const OPTIONAL = new Set([
  ...[...Object.keys(up), "isDeaf", "forMs", "staysSick", "edit", "fleetsFirst", "dropsExpiry"],
  ...[
    "bootsSlowly",
    "window",
    "forgetsWorkers",
    "whenOffline",
    "expiry",
    "deleteBeforeReplace",
    "hasSecondProvider",
  ],
]);

/** The scenarios that are one thing simpler. Shrinking by these takes seconds, where fast-check's takes minutes. */
export function simplifications(value) {
  if (typeof value !== "object") return [];
  if (Array.isArray(value))
    return [
      ...value.map((_, index) => value.toSpliced(index, 1)),
      ...value.flatMap((item, index) => simplifications(item).map((simpler) => value.with(index, simpler))),
    ];
  return Object.entries(value).flatMap(([name, field]) => {
    const canGo = field !== SIMPLEST[name] && (name in SIMPLEST || OPTIONAL.has(name));
    const isRange = name === "bounds" || name === "window";
    const fewer = name === "size" && field > 1 ? [field - 1] : [];
    const simpler = [
      ...(canGo ? [SIMPLEST[name]] : []),
      ...fewer,
      ...(isRange ? [] : simplifications(field)),
    ];
    return simpler.map((each) => ({ ...value, [name]: each }));
  });
}
