import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { estimate, isWithin } from "../../provider/cli/cost/estimate";
import { parsePreview } from "../../provider/cli/cost/preview";
import { asMarkdown, asText } from "../../provider/cli/cost/print";
import { FLEET_TYPE } from "../../provider/component/names";
import { RENTAL_TYPE } from "../support/entry-types";
import { UNKNOWN, wrapSecret } from "../../provider/component/values";
import { HOUR, organisation } from "../support/organisation";
import { L4 } from "../support/pendra";

const STACK = "shop/prod";
const ROOT = { op: "same", urn: "urn:pulumi:prod::shop::pulumi:pulumi:Stack::shop-prod" };
const digest = (...steps) => JSON.stringify({ steps: [ROOT, ...steps], changeSummary: {} }, null, 4);
const newState = (args) => ({ type: RENTAL_TYPE, inputs: { ...L4, ...args } });
const step = (op, oldState, args) => ({ op, urn: oldState.urn, oldState, newState: args && newState(args) });

function shop(options) {
  const org = organisation(options);
  return {
    ...org,
    gpu: (...rest) => org.rent(STACK, ...rest),
    add: (name, args) => ({ op: "create", urn: org.urn(STACK, name), newState: newState(args) }),
    async cost(...steps) {
      await org.pass(HOUR);
      const preview = parsePreview(digest(...steps), "preview.json");
      return org.run((connection) => estimate(connection, [{ preview, stack: org.stack(STACK) }]));
    },
  };
}

test("it counts additions, replacements and deletions, against the budget", async () => {
  const { gpu, add, cost } = shop({ monthlyBudgetGbp: 2000 });
  gpu("same");
  const result = await cost(
    add("embed", { gpuModelId: ["gpu_l4_24", "gpu_l40s_48"], tierId: "global" }),
    step("replace", gpu("chat"), { gpuModelId: "gpu_l40s_48" }),
    step("delete", gpu("old")),
  );
  expect(`\n${asText(result, 500)}`).toMatchInlineSnapshot(`
    "
    GPU cost of shop/prod: +£474.50 to +£876.00 a month

    CHANGE      RESOURCE  WHAT                                   AN HOUR                 A MONTH
    add         embed     l4_24 in global               +£1.05 to +£1.60  +£766.50 to +£1,168.00
    replace     chat      l4_24 → l40s_48 in uk_region            +£0.75                +£547.50
    remove      old       l4_24 in uk_region                      -£1.15                -£839.50

    Before                                                         £3.45               £2,518.50
    After                                                 £4.10 to £4.65  £2,993.00 to £3,394.50
    Difference                                          +£0.65 to +£1.20    +£474.50 to +£876.00

    - embed: If its first choice has no capacity, a fallback may cost more.

    The organisation has spent £3.33 this month, and is on course for £2,106.63, over its budget of
    £2,000.00. That goes by the lower figure.
    This change could go over the limit of +£500.00 a month."
  `);
  expect(`\n${asMarkdown(result, undefined)}`).toMatchInlineSnapshot(`
    "
    <!-- pulumi-pendra cost shop/prod -->

    ### GPU cost of \`shop/prod\`: +£474.50 to +£876.00 a month

    | Change | Resource | What | An hour | A month |
    | --- | --- | --- | --: | --: |
    | add | \`embed\` | \`l4_24 in global\` | +£1.05 to +£1.60 | +£766.50 to +£1,168.00 |
    | replace | \`chat\` | \`l4_24\` → \`l40s_48 in uk_region\` | +£0.75 | +£547.50 |
    | remove | \`old\` | \`l4_24 in uk_region\` | -£1.15 | -£839.50 |
    | **Before** |  |  | **£3.45** | **£2,518.50** |
    | **After** |  |  | **£4.10 to £4.65** | **£2,993.00 to £3,394.50** |
    | **Difference** |  |  | **+£0.65 to +£1.20** | **+£474.50 to +£876.00** |

    - \`embed\`: If its first choice has no capacity, a fallback may cost more.

    The organisation has spent £3.33 this month, and is on course for £2,106.63, over its budget of £2,000.00. That goes by the lower figure.

    <sub>A month is 730 hours. While a GPU is being replaced, old and new both bill for a short time, which isn't counted.</sub>"
  `);
  expect([876, 875.99].map((limit) => isWithin(result, limit))).toEqual([true, false]);
});

const CASES = {
  "replacing a stopped GPU adds its whole price": [
    1.15,
    ({ gpu, pendra }, old = gpu("a")) => (pendra.stop(old.id), [step("replace", old, {})]),
  ],
  "a preview's own marks on a replaced entry don't hide its GPU": [
    0,
    ({ gpu }) => [step("replace", { ...gpu("a"), pendingReplacement: true, delete: true }, {})],
  ],
  "an entry that was deleted ahead of its replacement saves nothing": [
    1.15,
    ({ gpu, pendra }, old = gpu("a", {}, { pendingReplacement: true })) => (
      pendra.stop(old.id),
      [step("replace", old, {})]
    ),
  ],
  "an update that expires a GPU removes it": [
    -1.15,
    ({ gpu }) => [step("update", gpu("a"), { expireAfter: "10m" })],
  ],
  "an update that extends an expiry doesn't": [
    0,
    ({ gpu }) => [step("update", gpu("a", { expireAfter: "10m" }), { expireAfter: "9h" })],
  ],
  "an adopted GPU is billing already": [0, ({ add, pendra }) => [add("a", { adoptId: pendra.rent(L4) })]],
  "a GPU that moves by adoptId isn't stopped": [
    0,
    ({ gpu, add }, old = gpu("a")) => [add("b", { adoptId: old.id.toUpperCase() }), step("delete", old)],
  ],
  "a retained GPU bills on": [
    1.15,
    ({ gpu }) => [step("replace", gpu("a", {}, { retainOnDelete: true }), {})],
  ],
  "a GPU that another entry holds bills on": [
    0,
    ({ gpu, stack }, old = gpu("a")) => (
      stack(STACK).resources.push({ ...old, urn: `${old.urn}2` }),
      [step("delete", old)]
    ),
  ],
  "a GPU that loses both of its entries stops once": [
    -1.15,
    ({ gpu, stack }, old = gpu("a"), twin = { ...old, urn: `${old.urn}2` }) => (
      stack(STACK).resources.push(twin),
      [step("delete", old), step("delete", twin)]
    ),
  ],
  "a pending delete goes, though the preview doesn't show it": [
    -1.15,
    ({ gpu }) => (gpu("a", {}, { delete: true }), gpu("a"), []),
  ],
  "a lost GPU that fits is taken back": [0, ({ gpu, add, lose }) => (lose(STACK, gpu("a")), [add("a")])],
  "a lost GPU that doesn't fit is stopped": [
    0.75,
    ({ gpu, add, lose }) => (lose(STACK, gpu("a")), [add("a", { gpuModelId: "gpu_l40s_48" })]),
  ],
  "a lost GPU bills on if no GPU is left to start the provider": [
    0,
    ({ gpu, lose }) => (lose(STACK, gpu("a")), []),
  ],
  "the cheapest GPU that fits is chosen": [
    1.9,
    ({ add }) => [add("a", { gpuModelId: undefined, models: ["qwen3.6:27b-q8_0"] })],
  ],
  "a named GPU has a price whatever its models": [
    1.15,
    ({ add }) => [add("a", { models: [UNKNOWN], name: "[secret]" })],
  ],
};

test.each(Object.entries(CASES))("%s", async (_, [perHourGbp, change]) => {
  const org = shop();
  const { difference, unpriced } = await org.cost(...change(org));
  expect({ ...difference, unpriced }).toMatchObject({ perHourGbp, mostPerHourGbp: perHourGbp, unpriced: 0 });
});

test.each([
  [{ tierId: "[secret]" }, "its tierId is secret", null],
  [{ gpuModelId: [UNKNOWN] }, "its gpuModelId is secret or not known yet", null],
  [{ adoptId: UNKNOWN }, "its adoptId", null],
  [{ gpuModelId: undefined, models: ["[secret]"], maxPricePerHourGbp: 2 }, "its models", 2],
  [{ gpuModelId: "sold_out_accelerator" }, "no price for it just now", null],
])("%j can't be priced, and passes a limit only under a cap", async (args, why, mostPerHourGbp) => {
  const { add, cost } = shop();
  const result = await cost(add("a", args));
  expect(result).toMatchObject({ unpriced: 1, difference: { perHourGbp: 0, mostPerHourGbp } });
  expect(result.changes[0].notes[0]).toContain(why);
  expect(isWithin(result, 1460)).toBe(mostPerHourGbp !== null);
});

test("a replacement on the same GPU shows what changes", async () => {
  const { gpu, cost } = shop();
  const result = await cost(
    step("replace", gpu("a"), { models: ["qwen3.6:27b"] }),
    { ...step("replace", gpu("b"), { generation: 2 }), replaceReasons: ["generation"] },
    step("replace", gpu("c"), {}),
  );
  expect(asText(result, undefined)).toMatch(
    /a +qwen3.5:4b → qwen3.6:27b +£0.00.*\n.*b +new generation +£.*\n.*c +l4_24 in uk_region +£/,
  );
});

const SIZE_TYPE = "pendra:index:FleetSize";
const SCALE = { min: 1, max: 4 };
/** Half of every day. */
const BY_DAY = { during: "* 8-19 * * *", timeZone: "UTC" };

/** The steps that take the fleet `chat` from one size to another. A side is the inputs that it has besides an L4's. */
async function costOfFleet([from, before], [to, after]) {
  const org = shop();
  const members = before ? org.fleet(STACK, "chat", from, before) : [];
  const parent = org.urn(STACK, "chat").replace(RENTAL_TYPE, FLEET_TYPE);
  const [oldState, sized] = [
    [from, before],
    [to, after],
  ].map(([size, args]) =>
    args?.scale ? { type: SIZE_TYPE, parent, inputs: { ...L4, ...args, size } } : undefined,
  );
  const op = oldState ? (sized ? "update" : "delete") : "create";
  const urn = org.memberUrn(STACK, "chat").replace(RENTAL_TYPE, SIZE_TYPE);
  const added = Array.from({ length: to }, (_, index) => org.memberUrn(STACK, `chat-${index}`)).slice(from);
  return org.cost(
    ...(isDeepStrictEqual(oldState, sized) ? [] : [{ op, urn, oldState, newState: sized }]),
    ...added.map((urn) => ({ op: "create", urn, newState: newState({}) })),
    ...members.slice(to).map((member) => step("delete", member)),
  );
}

test.each([
  [2, 2],
  [1, 4],
  [4, 1],
  [0, 3],
  [3, 0],
])("a scaled fleet that goes from %i to %i by itself costs nothing more", async (from, to) => {
  const args = { scale: { min: 0, max: 0, schedule: [{ ...BY_DAY, min: 1, max: 4 }] } };
  expect(await costOfFleet([from, args], [to, args])).toMatchObject({
    changes: [],
    before: { perMonthGbp: 419.75, mostPerMonthGbp: 1679 },
    difference: { perMonthGbp: 0, mostPerMonthGbp: 0 },
  });
});

test.each([
  ["a new one", [0], [1, { scale: SCALE }], 1, 4],
  ["a higher max", [2, { scale: SCALE }], [1, { scale: { min: 1, max: 6 } }], 0, 2],
  ["a higher min", [1, { scale: SCALE }], [3, { scale: { min: 3, max: 4 } }], 2, 0],
  [
    "a window",
    [3, { scale: SCALE }],
    [3, { scale: { ...SCALE, schedule: [{ ...BY_DAY, min: 3, max: 8 }] } }],
    1,
    2,
  ],
  ["count to scale", [3, {}], [1, { scale: SCALE }], -2, 1],
  ["scale to count", [1, { scale: SCALE }], [3, {}], 2, -1],
  ["scale to count, at that size", [3, { scale: SCALE }], [3, {}], 2, -1],
  ["its removal", [2, { scale: SCALE }], [0], -1, -4],
  [
    "a canary on a dearer GPU",
    [2, { scale: SCALE }],
    [2, { scale: SCALE, next: { count: 1, gpuModelId: "gpu_l40s_48" } }],
    0.75 / 1.15,
    0.75 / 1.15,
  ],
])("a scaled fleet is priced by its bounds: %s", async (_, before, after, atMin, atMax) => {
  const result = await costOfFleet(before, after);
  expect(result.changes).toMatchObject([{ action: "scale", resource: "chat" }]);
  expect(result.difference.perMonthGbp).toBeCloseTo(atMin * 839.5);
  expect(result.difference.mostPerMonthGbp).toBeCloseTo(atMax * 839.5);
  expect([0.01, -0.01].map((margin) => isWithin(result, atMax * 839.5 + margin))).toEqual([true, false]);
});

test.each([
  { scale: SCALE, next: UNKNOWN },
  { scale: { min: 1, max: 5 }, tierId: UNKNOWN },
])("a scaled fleet with %j passes no limit", async (args) =>
  expect(isWithin(await costOfFleet([2, { scale: SCALE }], [1, args]), 1e9)).toBe(false),
);

test("a running GPU with no price makes no total a plain number", async () => {
  const { gpu, cost, pendra } = shop();
  gpu("a");
  pendra.records[0].pricePerHourGbp = NaN;
  const result = await cost();
  expect(result).toMatchObject({
    unpriced: 1,
    before: { mostPerMonthGbp: null },
    budget: { isLowerBound: true },
  });
  expect(asText(result, undefined)).toMatch(/no change, at £0.00 \+ unknown a month[^]*at least/);
});

test("names stay text in Markdown, and 1,000 changes fit in a comment", async () => {
  const { add, cost } = shop();
  const hostile = "@all | `x` \\|\n<img src=x> [a](b)";
  expect(asMarkdown(await cost(add(hostile)), undefined)).toContain(
    "| add | `` @all \\| `x` \\ \\| <img src=x> [a](b) `` | `l4_24 in uk_region` |",
  );
  const many = await cost(
    ...Array.from({ length: 1000 }, (_, index) => add(`${index}${"`|".repeat(200)}`, { expireAfter: "1h" })),
  );
  expect(many.difference.perHourGbp).toBe(1150);
  expect(asMarkdown(many, undefined)).toContain("and 950 more");
  expect(asMarkdown(many, undefined).length).toBeLessThan(65_536);
});

test("a tier that the stack keeps secret isn't shown for a GPU that stops", async () => {
  const { gpu, cost } = shop();
  const old = gpu("a");
  old.outputs.tierId = wrapSecret("uk_region");
  const result = await cost(step("delete", old));
  expect(result.difference.perHourGbp).toBe(-1.15);
  expect(JSON.stringify(result)).not.toContain("uk_region");
});

test("a preview of an earlier state, or of another stack, is refused", async () => {
  const { gpu, add, cost, forget, stack } = shop();
  await expect(cost(step("delete", forget(gpu("a"))))).rejects.toThrow("has changed since");
  gpu("b");
  await expect(cost(add("b"))).rejects.toThrow("has changed since");
  stack(STACK).name = "shop/dev";
  await expect(cost()).rejects.toThrow("The preview is of shop/prod, and the state is of shop/dev");
});

test("npm's lines before the JSON, and CRLF, are passed over", () => {
  const text = `\n> shop@1.0.0 preview\n> pulumi preview --json\n\n${digest()}\n`;
  expect(parsePreview(text.replaceAll("\n", "\r\n"), "file")).toMatchObject({ urn: ROOT.urn, steps: [] });
});

test.each([
  ["", "is empty"],
  ["Previewing update (dev):\n", "holds no JSON object"],
  [digest().slice(0, -20), "cut short"],
  ['{ "version": 3, "deployment": {} }', "isn't a whole Pulumi preview"],
  [JSON.stringify({ steps: [ROOT] }), "isn't a whole Pulumi preview"],
  [digest({ op: "teleport", urn: `urn:pulumi:prod::shop::${RENTAL_TYPE}::a` }), "is new to this version"],
  ['{"sequence":0}\n{"sequence":1}\n', "a stream of events"],
  [
    JSON.stringify({
      steps: [ROOT],
      changeSummary: {},
      diagnostics: [{ severity: "error", message: "no such tier" }],
    }),
    "no such tier",
  ],
])("file %# is refused with its cause", (text, cause) => {
  expect(() => parsePreview(text, "file")).toThrow(cause);
});
