import type { Connection } from "../../core/connection";
import { rentalEntries } from "../../state/entries";
import { type CommandResult, connect } from "../command";
import { survey } from "../stacks/live";
import { readStacks, readStacksIfAble, type Stack, type StackOptions } from "../stacks/read";
import { assess } from "../status/assess";
import { describeStatus } from "../status/print";
import type { Status } from "../status/shape";

export async function run(options: StackOptions): Promise<CommandResult> {
  const status = await readStatus(connect(), options);
  const text = (): string => describeStatus(status, options.all || !options.state);
  return { json: status, text, needsPerson: status.problems.length > 0 };
}

/**
 * The status of the given stacks. Before it calls a GPU an orphan, it looks in the backend's other stacks. Their GPUs
 * are then shown as theirs, and their problems are left to them.
 */
export async function readStatus(
  connection: Connection,
  options: StackOptions,
  isRoutine = false,
): Promise<Status> {
  // A reading on a timer has something to say even with no state.
  const read = isRoutine ? readStacksIfAble : readStacks;
  const own = await survey(connection, () => read(options));
  if (options.all || options.state || own.live.every(({ ownership }) => ownership !== "orphan"))
    return assess(connection, own, isRoutine);

  const names = new Set(own.stacks.map(({ name }) => name));
  const all = await survey(connection, async () => {
    const [ours, every] = await Promise.all([read(options), readStacksIfAble({ all: true })]);
    // Another organisation's stack may have the same name, and then has other entries.
    const tokens = new Set(ours.flatMap(rentalEntries).map(({ token }) => token));
    const isOurs = (stack: Stack): boolean => {
      const entries = rentalEntries(stack);
      const isAlike = entries.length === 0 || entries.some(({ token }) => tokens.has(token));
      return stack.name !== undefined && names.has(stack.name) && isAlike;
    };
    return [...ours, ...every.filter((stack) => !isOurs(stack))];
  });
  const status = await assess(connection, all, isRoutine);
  return { ...status, problems: status.problems.filter(({ stack }) => stack === null || names.has(stack)) };
}
