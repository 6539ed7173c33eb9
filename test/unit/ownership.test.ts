import { expect, test } from "vitest";
import { decideStop } from "../../provider/rules/stop";

const deletion = {
  occasion: "delete",
  mayBeServing: true,
  deleteBeforeReplace: false,
  newGpus: [],
  runHasFailed: false,
};
const wait = {
  occasion: "failed wait",
  adopted: false,
  rentedByThisRun: false,
  hasStarted: true,
  breaksLimit: false,
};
const lost = { occasion: "lost", carriesClaim: true, claimIsSpent: false };

test.each([
  [deletion, {}, "stop"],
  [deletion, { engineIsAlive: false }, "engine gone"],
  [deletion, { otherHolder: "staying", successor: "not serving" }, "release"],
  [deletion, { otherHolder: "in the state" }, "release"],
  [deletion, { otherHolder: "in the state", successor: "not serving" }, "successor not serving"],
  [deletion, { otherHolder: "adopting", deleteBeforeReplace: true }, "about to be adopted"],
  [deletion, { successor: "serving", newGpus: ["not serving"], runHasFailed: true }, "stop"],
  [deletion, { successor: "expired" }, "stop"],
  [deletion, { successor: "not serving", mayBeServing: false }, "stop"],
  [deletion, { successor: "not rented", mayBeServing: false }, "successor not rented"],
  [deletion, { successor: "not rented", deleteBeforeReplace: true }, "stop"],
  [deletion, { newGpus: ["serving", "not rented"] }, "successor not rented"],
  [deletion, { newGpus: ["serving", "not serving"] }, "successor not serving"],
  [deletion, { runHasFailed: true }, "run has failed"],
  [wait, {}, "may be serving"],
  [wait, { hasStarted: undefined }, "may be serving"],
  [wait, { hasStarted: false }, "stop"],
  [wait, { rentedByThisRun: true }, "stop"],
  [wait, { breaksLimit: true }, "stop"],
  [wait, { breaksLimit: true, hasStarted: false, adopted: true }, "may be serving"],
  [lost, {}, "stop"],
  [lost, { carriesClaim: false }, "no proof"],
  [lost, { claimIsSpent: true }, "claim spent"],
  [lost, { otherHolder: "staying" }, "release"],
  [{ occasion: "unrecorded" }, { engineIsAlive: false, justReceived: true }, "stop"],
  [{ occasion: "unrecorded" }, { engineIsAlive: false, justReceived: false }, "engine gone"],
  [{ occasion: "expiry" }, { isExpired: true }, "stop"],
  [{ occasion: "expiry" }, { isExpired: false }, "not expired"],
  [{ occasion: "expiry" }, { isExpired: true, otherHolder: "in the state" }, "release"],
])("case %#: $occasion with %j", (occasion, change, expected) => {
  const verdict = decideStop({ engineIsAlive: true, ...occasion, ...change });
  expect(verdict.reason ?? verdict.action).toBe(expected);
});
