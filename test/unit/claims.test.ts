import { expect, test } from "vitest";
import { freshClaim, isSpentBy } from "../../provider/state/claims";

const client = { identity: {}, clock: { now: () => 0 }, serverNow: () => 0 };
const update = (second, fields = {}) => ({
  kind: "update",
  startTime: new Date(second * 1000).toISOString(),
  result: "succeeded",
  resourceChanges: { same: 3 },
  ...fields,
});
// By the clock of the machine that made the claim, this one is still to come.
const BEFORE = [update(500)];
const claim = freshClaim(client, [update(600, { result: "in-progress" }), ...BEFORE]);

test.each([
  ["nothing", [], false],
  ["an up whose machine's clock is slow", [update(-900)], true],
  ["a failed up", [update(700, { result: "failed" })], false],
  ["a refresh", [update(700, { kind: "refresh" })], false],
  ["an import on Pulumi Cloud", [update(700, { resourceChanges: { same: 3, import: 1 } })], false],
  ["an up with --target", [update(700, { environment: { "pulumi.flag.target": "set" } })], false],
  ["an up with --exclude", [update(700, { environment: { "pulumi.flag.exclude": "set" } })], false],
  ["an up with no GPU", [update(700, { resourceChanges: { same: 1 } })], false],
])("after %s, whether a claim is spent", (_, later, isSpent) => {
  expect(isSpentBy([...later, ...BEFORE], claim)).toBe(isSpent);
});

test("a claim is spent once its update has left the page of history, even a stack's first claim", () => {
  const failures = Array.from({ length: 100 }, (_, index) => update(1000 + index, { result: "failed" }));
  expect(isSpentBy(failures, claim)).toBe(true);
  expect(isSpentBy(failures, freshClaim(client, []))).toBe(true);
  expect(isSpentBy(failures.slice(1), freshClaim(client, []))).toBe(false);
});

test("a claim of state format 2 goes by its time", () => {
  expect([499_000, 501_000].map((at) => isSpentBy(BEFORE, { at }))).toEqual([true, false]);
});
