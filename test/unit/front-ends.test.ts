import * as pulumi from "@pulumi/pulumi";
import { expect, onTestFinished, test, vi } from "vitest";
import { MINUTE } from "../../provider/base/clock";
import { Gate } from "../../provider/component/gate";
import { entryOptions } from "../../provider/component/options";
import { UNKNOWN, wrapSecret } from "../../provider/component/values";
import { readDeclaration } from "../../provider/dynamic/host/channel";
import { L4 } from "../support/pendra";
import * as pendra from "../../provider";

/** Lines entries up at a gate, with time stopped. `turns` has the name of each one whose turn has come. */
function lineUp(kind, names, options = {}) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const gate = new Gate({ isUpdate: true, engineSlots: 4, hasBegun: () => false, ...options });
  const [turns, finish] = [[], {}];
  const places = names.map(() => gate.join(kind));
  for (const [index, name] of names.entries())
    void places[index].turn(name, () => (turns.push(name), new Promise((end) => (finish[name] = end))));
  return { turns, finish, places };
}

test("rentals pass the gate one at a time, and each is told what is behind it", async () => {
  const { turns, finish, places } = lineUp("rental", ["a", "b"]);
  places[1].adoptId = "r1";
  await vi.advanceTimersByTimeAsync(MINUTE);
  expect([turns, places[0].leave()]).toEqual([["a"], { isLast: false, laterAdoptions: ["r1"] }]);
  finish.a();
  await vi.advanceTimersByTimeAsync(0);
  expect([turns, places[1].leave()]).toEqual([["a", "b"], { isLast: true, laterAdoptions: [] }]);
});

test("a turn lapses only if the provider hasn't begun on its entry", async () => {
  const { turns } = lineUp("rental", ["blocked", "slow", "last"], { hasBegun: (urn) => urn === "slow" });
  await vi.advanceTimersByTimeAsync(600 * MINUTE);
  expect(turns).toEqual(["blocked", "slow"]);
});

test.each([
  [{ engineSlots: 4 }, 2],
  [{ engineSlots: 0 }, 3],
  [{ isUpdate: false }, 3],
])("with %o, %i of three waits pass the gate at once", async (options, count) => {
  const { turns } = lineUp("wait", ["a", "b", "c"], options);
  await vi.advanceTimersByTimeAsync(0);
  expect(turns).toHaveLength(count);
});

const output = (fields) => ({
  "4dabf18193072939515e22adb298388d": "d0e6a833031e9bbcd3f4e8bde6ca49a4",
  ...fields,
});

test.each([
  [0, 0],
  [null, undefined],
  [[output({ value: "v1" })], ["v1"]],
  [output({ value: "hush", secret: true }), UNKNOWN],
  [output({}), UNKNOWN],
  [{ inside: wrapSecret("hush") }, UNKNOWN],
  [[1, UNKNOWN], UNKNOWN],
])("the provider is told of the engine's replacementTrigger %j as %j", (replacementTrigger, told) => {
  expect(entryOptions({ replacementTrigger }).replacementTrigger).toEqual(told);
});

test("a Node.js program declares a plain replacementTrigger, no secret one, and a fleet's deletedWith", async () => {
  const declared = {};
  await pulumi.runtime.setMocks({
    newResource({ type, name, inputs }) {
      if (type.endsWith("pendra:RentedGpu")) declared[name] = inputs.__pendra;
      return { id: name, state: inputs };
    },
    call: () => ({}),
  });
  const plain = new pendra.RentedGpu("plain", L4, { replacementTrigger: [pulumi.output(1), false] });
  new pendra.RentedGpu("secret", L4, { replacementTrigger: { key: pulumi.secret("hush") } });
  new pendra.GpuFleet("fleet", { ...L4, count: 1 }, { deletedWith: plain });
  await vi.waitUntil(() => Object.keys(declared).length === 3, { timeout: 30_000 });
  expect(readDeclaration(declared.plain).options).toEqual({ replacementTrigger: [1, false] });
  expect(readDeclaration(declared.secret).options).toEqual({ replacementTrigger: UNKNOWN });
  expect(readDeclaration(declared["fleet-0"]).options).toEqual({ deletedWith: true });
  expect(JSON.stringify(declared)).not.toContain("hush");
});
