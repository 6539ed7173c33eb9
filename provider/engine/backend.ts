import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { MINUTE } from "../base/clock";
import { distinct } from "../base/collections";
import { attempt, PendraError } from "../base/errors";
import { parseJson } from "../base/text";
import { type CliOptions, PulumiTimeout, runPulumi } from "./cli";
import { type Deployment, parseDeployment, type Update, updateSchema } from "./deployment";

/** Reads stacks from their backend. With no name, it reads the current stack. */
export interface Backend {
  exportStack(stack?: string): Promise<Deployment>;
  /** The latest updates, newest first. */
  history(stack?: string): Promise<Update[]>;
  /** The full names of the backend's stacks, or of the current project's. */
  listStacks(scope: "backend" | "project"): Promise<string[]>;
}

export interface StackTarget {
  /** Left out, the current stack. */
  stack?: string;
  /** The URN of the stack's own resource. A stack that has been destroyed has none, and nothing else to refresh. */
  rootUrn?: string;
}

/** What `recover` needs besides. Both take the stack's lock. */
export interface WritableBackend extends Backend {
  /** Throws if an update is running. */
  requireNoUpdate(target: StackTarget): Promise<void>;
  /** Clears each URN's oldest pending create, as many times as it is named, and no others. */
  clearPendingCreates(target: StackTarget, urns: string[]): Promise<void>;
}

export const HISTORY_PAGE_SIZE = 100;
const READ_TIMEOUT_MS = MINUTE;
const RETRY_AFTER_MS = [50, 300, 1200];
/** Any other failure may pass, like a 503, or a file backend's side file being empty while the state is saved. */
const LASTING_FAILURE = /no stack (named|selected)|no Pulumi\.yaml|no project file|isn't on PATH/i;

const stackName = z.object({ name: z.string() }).transform(({ name }) => name);

export const stackFlag = (stack: string | undefined): string[] => (stack ? [`--stack=${stack}`] : []);

/** Through the Pulumi CLI, which can read a stack while an update holds its lock. */
export function backendThrough(cli: CliOptions): WritableBackend {
  async function read<T>(schema: z.ZodType<T>, ...args: string[]): Promise<T> {
    for (let failures = 0; ; failures++) {
      const text = await attempt(runPulumi(args, { ...cli, timeout: READ_TIMEOUT_MS }));
      if (typeof text === "string") {
        const { data, error } = schema.safeParse(parseJson(text));
        if (!error) return data;
        throw new PendraError(`\`pulumi ${args.join(" ")}\` didn't print the JSON that was expected.`);
      }
      const isLasting = text instanceof PulumiTimeout || LASTING_FAILURE.test(text.message);
      if (isLasting || failures === RETRY_AFTER_MS.length) throw text;
      await sleep(RETRY_AFTER_MS[failures]);
    }
  }

  /** A refresh of the stack's own resource takes the lock, and calls no provider. */
  function refreshRoot({ stack, rootUrn }: StackTarget, ...flags: string[]): Promise<string> {
    const always = ["refresh", "--yes", "--skip-preview", "--skip-pending-creates"];
    const target = rootUrn ? [`--target=${rootUrn}`] : [];
    return runPulumi([...always, ...target, ...stackFlag(stack), ...flags], cli);
  }

  return {
    exportStack: async (stack) =>
      parseDeployment(await read(z.unknown(), "stack", "export", ...stackFlag(stack)), "The exported stack"),
    async history(stack) {
      const flags = ["--json", `--page-size=${HISTORY_PAGE_SIZE}`, ...stackFlag(stack)];
      return (await read(z.array(updateSchema).nullable(), "stack", "history", ...flags)) ?? [];
    },
    async listStacks(scope) {
      const flags = [...(scope === "backend" ? ["--all"] : []), "--fully-qualify-stack-names", "--json"];
      return read(z.array(stackName), "stack", "ls", ...flags);
    },
    // A file backend doesn't report a running update, so this finds out by asking for the lock.
    async requireNoUpdate(target) {
      const result = await attempt(refreshRoot(target));
      if (!(result instanceof PendraError)) return;
      throw new PendraError(
        "Nothing was changed, because the stack couldn't be locked. If an update is running, wait for it. " +
          `If one was killed, run \`pulumi cancel\` first. ${result.message}`,
      );
    },
    async clearPendingCreates(target, urns) {
      // This turns a pending create into a pending import, which the refresh then drops. The id is never used.
      const flagsFor = (urn: string): string[] =>
        [urn, "none"].map((value) => `--import-pending-creates=${value}`);
      for (let left = urns; left.length > 0; left = left.filter((urn, at, all) => all.indexOf(urn) !== at))
        await refreshRoot(target, ...distinct(left).flatMap(flagsFor));
    },
  };
}

export const cliBackend = backendThrough({});
