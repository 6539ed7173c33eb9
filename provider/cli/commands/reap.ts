import { findExpired, type Reapable, stopExpired } from "../../actions/reap";
import { attempt, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import { expiryEntries, type RentalEntry } from "../../state/entries";
import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { ownerOf } from "../stacks/owners";
import { readStacks, type Stack, type StackOptions, whyUnreadable } from "../stacks/read";
import { confirm } from "../terminal/confirm";
import { note, terminalReporter } from "../terminal/output";

const MAY_BE_HELD = "A stack that can't be read may hold the same GPU.";

export async function run(options: StackOptions & { yes?: boolean }): Promise<CommandResult> {
  const connection = connect();
  const stacks = await readStacks(options);
  const found = await findExpired(connection, stacks.flatMap(expiryEntries));
  const label = ({ id, urn }: Reapable): string =>
    `Rental ${id}, of ${ownerOf(urn).resource} in ${ownerOf(urn).stack},`;
  const caveats = whyUnreadable(stacks);
  const heldBack =
    caveats.length > 0 ? found.expired.splice(0).map((gpu) => ({ ...gpu, why: MAY_BE_HELD })) : [];
  const inDoubt = [...found.doubts, ...heldBack].map(({ id, urn, why }) => ({ id, urn, why }));
  for (const gpu of found.expired) note(`${label(gpu)} has expired: ${gpu.why}.`);
  const mayStop = found.expired.length === 0 || options.yes || (await confirm("Drain and stop these?"));

  // Drains that end together share one read.
  let reading: Promise<Stack[]> | undefined;
  const readEntries = async (): Promise<RentalEntry[]> => {
    const now = await (reading ??= readStacks(options).finally(() => (reading = undefined)));
    const [failure] = whyUnreadable(now);
    if (failure) throw new PendraError(`${MAY_BE_HELD} ${failure}`);
    return now.flatMap(expiryEntries);
  };
  const expired = await Promise.all(
    found.expired.map(async (gpu) => {
      const result =
        mayStop && (await attempt(stopExpired(connection, gpu, readEntries, terminalReporter())));
      const error = result instanceof PendraError ? result.message : undefined;
      return { id: gpu.id, urn: gpu.urn, stopped: result === true, error };
    }),
  );

  const left = mayStop ? "no longer counts as expired, and was left running" : "was left running";
  const lines = [
    ...expired.map(({ id, stopped, error }) => error ?? `Rental ${id} ${stopped ? "is stopped" : left}.`),
    ...inDoubt.map((gpu) => `${label(gpu)} was left running. ${gpu.why}`),
    ...caveats,
  ];
  return {
    json: { expired, inDoubt, caveats },
    text: () => lines.map(printable).join("\n") || "No GPU has expired.",
    needsPerson: !mayStop || inDoubt.length + caveats.length > 0 || expired.some(({ error }) => error),
  };
}
