import { messageOf, PendraError } from "../../base/errors";
import { kindOf, parseUrn } from "../../component/names";
import { cliBackend, type Deployment, parseDeployment, type Update } from "../../engine/deployment";
import {
  byRental,
  claimedCreates,
  ourPendingCreates,
  rentalEntries,
  type RentalEntry,
} from "../../state/entries";
import { readJsonFile } from "../files/json-file";
import { mapConcurrently } from "../terminal/concurrently";
import { note } from "../terminal/output";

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
}

/** Each export is a process of its own, of about 100 MiB. */
const EXPORTS_AT_ONCE = 4;

/** The given stacks. A state that can't be read is an error, never an empty stack. */
export async function readStacks({ stack = [], state: files = [], all }: StackOptions): Promise<Stack[]> {
  const saved = files.map((file) => stackOf(parseDeployment(readJsonFile(file), file)));
  const names = all ? await listStacks("backend") : stack.length + files.length > 0 ? stack : [undefined];
  const exportStack = async (name: string | undefined): Promise<Stack> => {
    try {
      const deployment = await cliBackend.exportStack(name);
      const history = claimedCreates(deployment).length > 0 ? await cliBackend.history(name) : [];
      return { ...stackOf(deployment, name), history };
    } catch (error) {
      throw new PendraError(
        `${messageOf(error)} Name a stack with --stack, or give an exported file with --state.`,
      );
    }
  };
  return [...saved, ...(await mapConcurrently(names, exportStack, "Reading stacks", EXPORTS_AT_ONCE))];
}

/** Says so if there are none, which is usually the wrong backend. */
export async function listStacks(scope: "backend" | "project"): Promise<string[]> {
  const names = await cliBackend.listStacks(scope);
  if (names.length === 0)
    note(`The ${scope} has no stacks. \`pulumi whoami --verbose\` shows which backend is in use.`);
  return names;
}

function stackOf(deployment: Deployment, fullName?: string): Stack {
  const urn = (deployment.resources[0] ?? deployment.pendingCreates[0])?.urn;
  return {
    name: urn ? stackNameOf(urn) : /^[^/]+\/([^/]+\/[^/]+)$/.exec(fullName ?? "")?.[1],
    resources: deployment.resources.filter(({ type }) => kindOf(type)),
    pendingCreates: ourPendingCreates(deployment),
  };
}

/** As `project/stack`. */
export function stackNameOf(urn: string): string {
  const { project, stack } = parseUrn(urn);
  return `${project}/${stack}`;
}

/** The entries that hold each rental, by its id. One that has been replaced comes after those that haven't. */
export function holdersOf(stacks: Stack[]): Map<string, RentalEntry[]> {
  const isReplaced = ({ resource }: RentalEntry): number => Number(resource.delete === true);
  return byRental(stacks.flatMap(rentalEntries).sort((a, b) => isReplaced(a) - isReplaced(b)));
}
