import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { attempt, messageOf, optional, PendraError } from "../../base/errors";
import { kindOf, parseUrn } from "../../component/names";
import { cliBackend } from "../../engine/backend";
import { runPulumi } from "../../engine/cli";
import { type Deployment, parseDeployment, type Update } from "../../engine/deployment";
import {
  byRental,
  claimedCreates,
  isCurrent,
  ourPendingCreates,
  rentalEntries,
  type RentalEntry,
} from "../../state/entries";
import { readJsonFile } from "../files";
import { note } from "../terminal/output";
import { mapConcurrently } from "../terminal/progress";
import { type Fleet, fleetsIn } from "./fleets";

export interface StackOptions {
  stack?: string[];
  state?: string[];
  all?: boolean;
}

/** A stack's state, with only this package's entries. */
export interface Stack extends Deployment {
  /** As `project/stack`. A stack with no resources has one only if it was asked for by its full name. */
  name?: string;
  /** It shows which pending creates are spent. It is read only if there are any, and an exported file has none. */
  history?: Update[];
  fleets?: Fleet[];
  /** Why its state couldn't be read. It then shows no entries, and may hold any rental. */
  failure?: string;
}

/** Each export is a process of its own, of about 100 MiB. */
const EXPORTS_AT_ONCE = 4;

/** The given stacks. One that was asked for by name must be readable; one of `--all` may have a `failure`. */
export async function readStacks({ stack = [], state: files = [], all }: StackOptions): Promise<Stack[]> {
  const saved = files.map((file) => stackOf(parseDeployment(readJsonFile(file), file)));
  if (all) return [...saved, ...(await readBackend()).values()];
  const stacks = await exportStacks(stack.length + files.length > 0 ? stack : [undefined]);
  const [failure] = whyUnreadable(stacks);
  if (failure) throw new PendraError(failure);
  return [...saved, ...stacks];
}

/** For a command that has something to say with no state at all. */
export async function readStacksIfAble(options: StackOptions): Promise<Stack[]> {
  const stacks = await attempt(readStacks(options));
  return stacks instanceof PendraError ? [unreadable(stacks.message)] : stacks;
}

export const whyUnreadable = (stacks: Stack[]): string[] => stacks.flatMap(({ failure }) => failure ?? []);

/** Each stack of the backend, by its full name. One that is removed meanwhile is left out. */
export async function readBackend(): Promise<Map<string, Stack>> {
  const listing = await attempt(listStacks("backend"));
  const names = listing instanceof PendraError ? await listStateFiles() : listing;
  const stacks = await exportStacks(names);
  const isWhole = whyUnreadable(stacks).length === 0;
  const advice = "One stack's state may be damaged. Name the stacks with --stack.";
  if (listing instanceof PendraError && isWhole) throw new PendraError(`${listing.message} ${advice}`);
  const asksAgain = !isWhole && names === listing;
  const left = new Set((asksAgain && (await optional(cliBackend.listStacks("backend")))) || names);
  const named = stacks.map((stack, index) => [names[index] ?? "", stack] as const);
  return new Map(named.filter(([name, { failure }]) => !failure || left.has(name)));
}

/** Says so if there are none, which is usually the wrong backend. */
export async function listStacks(scope: "backend" | "project"): Promise<string[]> {
  const names = await cliBackend.listStacks(scope);
  if (names.length === 0)
    note(`The ${scope} has no stacks. \`pulumi whoami --verbose\` shows which backend is in use.`);
  return names;
}

/** With one damaged state, a self-managed backend lists no stack and names none. A local one's folder still does. */
async function listStateFiles(): Promise<string[]> {
  const [, root] =
    /"url": "file:\/\/([^"?]+)/.exec((await optional(runPulumi(["whoami", "--json"]))) ?? "") ?? [];
  const folder = root && join(root.replace(/^~/, homedir()), ".pulumi/stacks");
  if (!folder || !existsSync(folder)) return [];
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const names = files.flatMap((file) => /^([^/]+\/[^/]+)\.json(\.gz)?$/.exec(file)?.[1] ?? []);
  return names.map((name) => `organization/${name}`);
}

function exportStacks(names: (string | undefined)[]): Promise<Stack[]> {
  const exportStack = async (name: string | undefined): Promise<Stack> => {
    try {
      const deployment = await cliBackend.exportStack(name);
      const history = claimedCreates(deployment).length > 0 ? await cliBackend.history(name) : [];
      return { ...stackOf(deployment, name), history };
    } catch (error) {
      const stack = name ? `The stack ${name}` : "The current stack";
      const advice = "Name readable stacks with --stack, or give exported files with --state.";
      return unreadable(`${stack} can't be read. ${messageOf(error)} ${advice}`);
    }
  };
  return mapConcurrently(names, exportStack, "Reading stacks", EXPORTS_AT_ONCE);
}

const unreadable = (failure: string): Stack => ({ resources: [], pendingCreates: [], failure });

export function stackOf(deployment: Deployment, fullName?: string): Stack {
  const urn = (deployment.resources[0] ?? deployment.pendingCreates[0])?.urn;
  return {
    name: urn ? stackNameOf(urn) : /^[^/]+\/([^/]+\/[^/]+)$/.exec(fullName ?? "")?.[1],
    resources: deployment.resources.filter(({ type }) => kindOf(type)),
    pendingCreates: ourPendingCreates(deployment),
    fleets: fleetsIn(deployment),
  };
}

/** As `project/stack`. */
export function stackNameOf(urn: string): string {
  const { project, stack } = parseUrn(urn);
  return `${project}/${stack}`;
}

/** The entries that hold each rental, by its id. One that has been replaced comes after those that haven't. */
export function holdersOf(stacks: Stack[]): Map<string, RentalEntry[]> {
  return byRental(stacks.flatMap(rentalEntries).sort((a, b) => Number(isCurrent(b)) - Number(isCurrent(a))));
}
