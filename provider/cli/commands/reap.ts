import { findReapable, type Reapable, stopExpired } from "../../actions/reap";
import { shared } from "../../base/async";
import { attempt, failureIn, PendraError } from "../../base/errors";
import { expiryEntries } from "../../state/entries";
import { type CommandResult, connect } from "../command";
import { ownerOf } from "../stacks/owners";
import { readStacks, type StackOptions, whyUnreadable } from "../stacks/read";
import { confirm, linesOf, note, terminalReporter } from "../terminal/output";

const MAY_BE_HELD = "A stack that can't be read may hold the same GPU.";

export async function run(options: StackOptions & { yes?: boolean }): Promise<CommandResult> {
  const connection = connect();
  const stacks = await readStacks(options);
  const caveats = whyUnreadable(stacks);
  const found = await findReapable(connection, stacks.flatMap(expiryEntries));
  const due = found.filter(({ isExpired }) => isExpired && caveats.length === 0);
  const inDoubt = found
    .filter(({ isExpired }) => !isExpired || caveats.length > 0)
    .map(({ id, urn, isExpired, why }) => ({ id, urn, why: isExpired ? MAY_BE_HELD : why }));
  const label = ({ id, urn }: { id: string; urn: string }): string =>
    `Rental ${id}, of ${ownerOf(urn).resource} in ${ownerOf(urn).stack},`;
  for (const gpu of due) note(`${label(gpu)} has expired: ${gpu.why}.`);
  const mayStop = due.length === 0 || options.yes || (await confirm("Drain and stop these?"));

  // Drains that end together share one read.
  const readEntries = shared(async () => {
    const now = await readStacks(options);
    const [failure] = whyUnreadable(now);
    if (failure) throw new PendraError(`${MAY_BE_HELD} ${failure}`);
    return now.flatMap(expiryEntries);
  });
  const stop = async (
    gpu: Reapable,
  ): Promise<{ id: string; urn: string; stopped: boolean; error?: string }> => {
    const result = mayStop && (await attempt(stopExpired(connection, gpu, readEntries, terminalReporter())));
    return { id: gpu.id, urn: gpu.urn, stopped: result === true, error: failureIn(result) };
  };
  const expired = await Promise.all(due.map(stop));

  const left = mayStop ? "no longer counts as expired, and was left running" : "was left running";
  const lines = [
    ...expired.map(({ id, stopped, error }) => error ?? `Rental ${id} ${stopped ? "is stopped" : left}.`),
    ...inDoubt.map((gpu) => `${label(gpu)} was left running. ${gpu.why}`),
    ...caveats,
  ];
  const needsPerson = !mayStop || inDoubt.length + caveats.length > 0 || expired.some(({ error }) => error);
  return {
    json: { expired, inDoubt, caveats },
    text: () => linesOf(lines) || "No GPU has expired.",
    needsPerson,
  };
}
