import { appendFileSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { filePeers } from "../../provider/engine/peers";
import { Channel } from "../../provider/lifecycle/channel";
import { Journal } from "../../provider/lifecycle/journal";
import { VirtualClock } from "../../scripts/virtual-clock";

function useTemporaryFolder(below = "") {
  const folder = mkdtempSync(join(tmpdir(), "peers-"));
  vi.stubEnv("TMPDIR", join(folder, below));
  onTestFinished(() => (vi.unstubAllEnvs(), rmSync(folder, { recursive: true })));
  return folder;
}

test("each whole line of another process of the same run is received once", () => {
  const root = useTemporaryFolder();
  const peers = filePeers("127.0.0.1:1");
  peers.publish("our own");
  const write = (port, text) =>
    appendFileSync(join(root, readdirSync(root)[0], `127-0-0-1-${port}.${process.ppid}`), text);
  write(2, '"another run"\n');
  write(1, '"é"\n"half');
  expect([peers.receive(), peers.receive()]).toEqual([["é"], []]);
  write(1, ' a line"\n');
  expect(peers.receive()).toEqual(["half a line"]);
});

test("a temporary folder that can't be used is no error", () => {
  appendFileSync(join(useTemporaryFolder("file"), "file"), "");
  const peers = filePeers("127.0.0.1:1");
  peers.publish("lost");
  expect(peers.receive()).toEqual([]);
});

function twoChannels(clock) {
  const [inboxes, watchers] = [[[], []], []];
  const publish = (to) => (message) => (inboxes[to].push(structuredClone(message)), watchers[to]?.());
  return [0, 1].map(
    (own) =>
      new Channel(
        {
          publish: publish(1 - own),
          receive: () => inboxes[own].splice(0),
          watch: (listener) => (watchers[own] = listener),
        },
        clock,
      ),
  );
}

test("one provider's journal follows another's", () => {
  const [ours, theirs] = twoChannels(new VirtualClock()).map((channel) => new Journal(channel));
  theirs.checked("gpu", { secretInputs: ["name"] }, { phase: "planned" });
  theirs.deleting("token", true);
  expect(ours.facts()).toMatchObject({ gpus: [{ urn: "gpu", phase: "planned" }], going: new Set(["token"]) });
  expect(ours.pageOf("gpu")).toBeUndefined();
  theirs.deleting("token", false);
  expect(ours.facts().going.size).toBe(0);
});

test("a provider answers for its own GPUs, and no answer counts as not serving", async () => {
  const clock = new VirtualClock();
  const [asking, answering] = twoChannels(clock);
  answering.answerWith(async ([{ id }]) => (id === "a" ? new Map([["b", "sick"]]) : undefined));
  const ask = (...ids) =>
    clock.run(
      asking.findNotServing(
        ids.map((id) => ({ id })),
        new AbortController().signal,
      ),
    );
  expect([...(await ask("a", "b"))]).toEqual([["b", "sick"]]);
  expect([...(await ask("c"))]).toEqual([["c", "unknown"]]);
});
