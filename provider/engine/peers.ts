import { appendFileSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { parseJson } from "../base/text";

/** How the provider processes of one run tell each other what they know. Each Pulumi provider is a process. */
export interface Peers<Message> {
  publish(message: Message): void;
  /** What the others have published since the last call, each one's in order. */
  receive(): Message[];
  /** Calls `listener` whenever the others may have published something. */
  watch(listener: () => void): void;
}

const WATCH_EVERY_MS = 250;

export const NO_PEERS: Peers<never> = { publish() {}, receive: () => [], watch() {} };

/**
 * Each process appends to a file of its own, named after the engine's address and its process id. Most stacks have
 * one provider and must work with no temporary folder, so no failure here is an error.
 */
export function filePeers<Message>(engineAddress: string): Peers<Message> {
  const prefix = `${engineAddress.replace(/\W/g, "-")}.`;
  const bytesRead = new Map<string, number>();
  let folder: string | undefined;
  let hasPublished = false;

  function newLines(file: string): string[] {
    const from = bytesRead.get(file) ?? 0;
    if (statSync(file).size <= from) return [];
    const bytes = readFileSync(file);
    const end = bytes.lastIndexOf("\n") + 1;
    bytesRead.set(file, end);
    return bytes.toString("utf8", from, end).split("\n").slice(0, -1);
  }

  return {
    publish(message) {
      unlessFailing(() => {
        const file = join((folder ??= openFolder()), prefix + process.pid);
        if (!hasPublished) {
          rmSync(file, { force: true });
          process.on("exit", () => rmSync(file, { force: true }));
          hasPublished = true;
        }
        appendFileSync(file, `${JSON.stringify(message)}\n`);
      });
    },
    receive: () =>
      (unlessFailing(() => readdirSync((folder ??= openFolder()))) ?? [])
        .filter((name) => name.startsWith(prefix) && pidOf(name) !== process.pid)
        .flatMap((name) => unlessFailing(() => newLines(join(folder ?? "", name))) ?? [])
        .flatMap((line) => (parseJson(line) as Message | undefined) ?? []),
    watch: (listener) => void setInterval(listener, WATCH_EVERY_MS).unref(),
  };
}

export type SharedSet = { add(item: string): void; has(item: string): boolean };
const sharedSets = new Map<string, SharedSet>();

/** A set to which every process of a run can add. */
export const sharedSet = (name: string): SharedSet => sharedSets.getOrInsertComputed(name, openSet);

function openSet(name: string): SharedSet {
  const [peers, items] = [filePeers<string>(name), new Set<string>()];
  return {
    add(item) {
      if (!items.has(item)) peers.publish(item);
      items.add(item);
    },
    has(item) {
      for (const each of peers.receive()) items.add(each);
      return items.has(item);
    },
  };
}

function unlessFailing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const pidOf = (name: string): number => Number(name.split(".").at(-1));

/** A folder that only this user can write, cleared of what killed providers left in it. */
function openFolder(): string {
  const uid = process.getuid?.();
  const folder = join(tmpdir(), `pulumi-pendra-${uid ?? userInfo().username}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (uid !== undefined && lstatSync(folder).uid !== uid) throw new Error(`${folder} is another user's.`);
  for (const name of readdirSync(folder))
    if (!unlessFailing(() => process.kill(pidOf(name), 0))) rmSync(join(folder, name), { force: true });
  return folder;
}
