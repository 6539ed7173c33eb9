import { expect, test } from "vitest";
import { FLEET_TYPE } from "../../provider/component/names";
import { RENTAL_TYPE } from "../support/entry-types";
import { goingWith, membersOf, nextStep, surgeOf } from "../../provider/rules/rollout";
import { givesWayTo, possibleSpares } from "../../provider/rules/spares";
import { NO_PROGRAM } from "../../provider/rules/view";
import { knownInputs } from "../../provider/state/inputs";
import { L4 } from "../support/pendra";
import { urn } from "../support/virtual";

const FLEET = urn("fleet", FLEET_TYPE);
const member = (index) => urn(`fleet-${index}`, `${FLEET_TYPE}$${RENTAL_TYPE}`);
const inputs = knownInputs(L4);

const entry = (index, id, resource = {}) => ({
  urn: member(index),
  id,
  token: `${index} ${id} ${resource.delete ? "old" : "current"}`,
  state: { ...L4 },
  wasReady: true,
  resource: { parent: FLEET, outputs: {}, ...resource },
});
const declared = (previous, phase, fields = {}) => ({
  urn: previous.urn,
  phase,
  previous,
  current: phase === "kept" ? previous : undefined,
  wasOutdated: phase === "planned",
  fleet: { urn: FLEET, size: 2, maxSurge: 1 },
  ...fields,
});
const viewOf = (entries, gpus, facts = {}) => ({ ...NO_PROGRAM, orders: [], entries, gpus, ...facts });

function step(view, index, down = {}) {
  const conditions = new Map(Object.entries(down));
  const { action, entry } = nextStep(
    membersOf(view, FLEET, conditions),
    member(index),
    conditions,
    () => true,
  );
  return entry ? `${action} ${entry.id}` : action;
}

test("a member with no room takes it from a leftover, waits for one under way, or halts", () => {
  const entries = [entry(0, "a"), entry(1, "new"), entry(1, "old", { delete: true })];
  const own = declared(entries[0], "planned");
  expect(step(viewOf(entries, [own]), 0, { new: "offline" })).toBe("stop new");
  expect(step(viewOf(entries, [own], { stopped: new Set(["new"]) }), 0)).toBe("rent");
  expect(step(viewOf(entries, [own, declared(entries[1], "kept")]), 0)).toBe("wait");

  const halted = viewOf(entries, [own, declared(entries[1], "kept", { haltedBy: "It died." })]);
  expect(step(halted, 0)).toBe("halt");
  expect(step(halted, 0, { a: "unknown" })).toBe("halt");
  expect(step(halted, 0, { a: "sick" })).toBe("stop a");
});

test("a rental that two members share counts once, as the higher one's, and both entries let go of it together", () => {
  const entries = [entry(0, "shared"), entry(1, "shared")];
  const first = declared(entries[0], "ready", { current: { id: "new", token: "new" } });
  const view = viewOf(entries, [first, declared(entries[1], "renting")]);
  expect(membersOf(view, FLEET).map(({ count }) => count)).toEqual([1, 2]);
  expect(goingWith(view, entries[1])).toEqual(entries);
  expect(goingWith(viewOf(entries, [declared(entries[0], "kept")]), entries[1])).toEqual([entries[1]]);
});

test("a GPU that was protected counts against maxSurge, and one that is retained doesn't", () => {
  const surge = (resource) => {
    const old = entry(0, "a", resource);
    return surgeOf(membersOf(viewOf([old], [declared(old, "renting")]), FLEET));
  };
  expect([surge({ protect: true }), surge({ retainOnDelete: true })]).toEqual([1, 0]);
});

test("a spare is an old GPU or a removed member's that nothing else keeps, and --replace takes none", () => {
  const entries = [
    entry(0, "failed"),
    entry(0, "old", { delete: true }),
    entry(0, "triggered", { delete: true, replacementTrigger: 1 }),
    entry(1, "staying"),
    entry(2, "removed"),
    entry(3, "protected", { protect: true }),
    entry(4, "staying"),
  ];
  const spares = (gpu, facts, args) =>
    possibleSpares(viewOf(entries, [gpu], facts), gpu, { ...inputs, ...args }).map(({ id }) => id);
  const [outdated, forced] = [true, false].map((wasOutdated) =>
    declared(entries[0], "planned", { wasOutdated }),
  );
  expect(spares(outdated)).toEqual(["old", "removed"]);
  expect(spares(outdated, {}, { generation: "2" })).toEqual([]);
  expect(spares(forced)).toEqual([]);
  // As under `up --refresh`, which drops the failed GPU's entry and so shows no diff.
  expect(spares(forced, { going: new Set([entries[0].token]) })).toEqual(["old", "removed"]);
});

test.each([
  ["keep", "serving", "replace", []],
  ["keep", "unknown", "replace", []],
  ["keep", "sick", "replace", ["old", "removed"]],
  ["keep", "offline", "keep", []],
  ["keep", "booting", "replace", ["removed"]],
  ["expire", "serving", "replace", ["removed"]],
  ["keep stopped", "ended", "replace", ["removed"]],
])(
  "a member to %s that is %s, with whenOffline %s, gives way to %j",
  (action, condition, whenOffline, ids) => {
    const accepts = givesWayTo({ action }, condition, { whenOffline }, declared(entry(0, "a"), "checked"));
    const spares = [entry(0, "old", { delete: true }), entry(2, "removed")];
    expect(spares.filter((spare) => accepts?.(spare)).map(({ id }) => id)).toEqual(ids);
  },
);
