import { expect, test } from "vitest";
import { decideStop } from "../../provider/rules/stop";

const deletion = { kind: "delete", mayBeServing: true, gaps: [] };
const wait = {
  kind: "failed wait",
  adopted: false,
  rentedByThisRun: false,
  hasStarted: true,
  breaksLimit: false,
};
const gap = (role, condition) => ({ gaps: [{ urn: "other", role, condition }] });
const stateProblem = new Error("The backend is down.");

test.each([
  [deletion, {}, {}, "stop"],
  [deletion, {}, { engineHasGone: true }, "engine gone"],
  [deletion, gap("successor", "offline"), { otherHolder: "staying" }, "release"],
  [deletion, {}, { otherHolder: "in the state" }, "release"],
  [deletion, gap("successor", "sick"), { otherHolder: "in the state" }, "no cover"],
  [deletion, { isWaived: true }, { otherHolder: "adopting" }, "about to be adopted"],
  [deletion, gap("member", "degraded"), {}, "no cover"],
  [deletion, { ...gap("successor", "offline"), mayBeServing: false }, {}, "stop"],
  [deletion, { ...gap("successor", "not rented"), mayBeServing: false }, {}, "no cover"],
  [deletion, { ...gap("possible successor", "not rented"), mayBeServing: false }, {}, "stop"],
  [deletion, { ...gap("successor", "not rented"), isWaived: true }, {}, "stop"],
  [deletion, gap("possible successor", "not rented"), {}, "no cover"],
  [deletion, { mayBeUndeclared: true }, {}, "run has failed"],
  [deletion, { isWaived: true }, { stateProblem }, "no state"],
  [deletion, { mayBeServing: false }, { stateProblem }, "stop"],
  [wait, {}, {}, "may be serving"],
  [wait, { hasStarted: undefined }, {}, "may be serving"],
  [wait, { hasStarted: false }, { stateProblem }, "stop"],
  [wait, { rentedByThisRun: true }, {}, "stop"],
  [wait, { breaksLimit: true }, {}, "stop"],
  [wait, { breaksLimit: true }, { stateProblem }, "no state"],
  [wait, { breaksLimit: true, hasStarted: false, adopted: true }, {}, "may be serving"],
  [{ kind: "lost" }, {}, {}, "stop"],
  [{ kind: "lost" }, {}, { otherHolder: "staying" }, "release"],
  [{ kind: "unrecorded" }, { justReceived: true }, { engineHasGone: true }, "stop"],
  [{ kind: "unrecorded" }, { justReceived: false }, { engineHasGone: true }, "engine gone"],
  [{ kind: "expiry" }, { isExpired: true }, {}, "stop"],
  [{ kind: "expiry" }, { isExpired: false }, {}, "not expired"],
  [{ kind: "expiry" }, { isExpired: true }, { otherHolder: "in the state" }, "release"],
  [{ kind: "expiry" }, { isExpired: true }, { stateProblem }, "no state"],
])("case %#: $kind with %j, in %j", (occasion, change, circumstances, expected) => {
  const verdict = decideStop({ ...occasion, ...change }, circumstances);
  expect(verdict.reason ?? verdict.action).toBe(expected);
});
