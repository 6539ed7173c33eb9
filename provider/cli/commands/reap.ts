import { findExpired, stopExpired } from "../../actions/reap";
import { attempt, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import { rentalEntries, type RentalEntry } from "../../state/entries";
import { EXIT } from "../exit-codes";
import { connect } from "../organisation/connect";
import { ownerOf } from "../stacks/owners";
import { readStacks, type StackOptions } from "../stacks/read";
import { confirm } from "../terminal/confirm";
import { note, printJson, terminalReporter } from "../terminal/output";

export interface ReapOptions extends StackOptions {
  yes?: boolean;
  json?: boolean;
}

export async function reap(options: ReapOptions): Promise<number> {
  const connection = connect();
  // Drains that end together share one read.
  let reading: Promise<RentalEntry[]> | undefined;
  const readEntries = (): Promise<RentalEntry[]> =>
    (reading ??= readStacks(options)
      .then((stacks) => stacks.flatMap(rentalEntries))
      .finally(() => (reading = undefined)));
  const { expired, doubts } = await findExpired(connection, await readEntries());
  const label = (urn: string): string => {
    const { stack, resource } = ownerOf(urn);
    return `${resource} in ${stack}`;
  };
  for (const { id, urn, why } of doubts) note(`Rental ${id}, of ${label(urn)}, was left running. ${why}`);
  for (const { id, urn, why } of expired) note(`Rental ${id}, of ${label(urn)}, has expired: ${why}.`);

  const mayStop = expired.length === 0 || options.yes || (await confirm("Drain and stop these?"));
  if (!mayStop) note("Nothing was stopped. To stop without being asked, add --yes.");
  const results = await Promise.all(
    expired.map(async (gpu) => {
      const result =
        mayStop && (await attempt(stopExpired(connection, gpu, readEntries, terminalReporter())));
      const error = result instanceof PendraError ? result.message : undefined;
      return { id: gpu.id, urn: gpu.urn, stopped: result === true, error };
    }),
  );

  if (options.json)
    printJson({ expired: results, inDoubt: doubts.map(({ id, urn, why }) => ({ id, urn, why })) });
  else if (expired.length === 0) console.log("No GPU has expired.");
  else if (mayStop) {
    for (const { id, stopped, error } of results)
      console.log(
        printable(
          error ??
            `Rental ${id} ${stopped ? "is stopped" : "no longer counts as expired, and was left running"}.`,
        ),
      );
  }
  return mayStop && doubts.length === 0 && results.every(({ error }) => !error) ? EXIT.ok : EXIT.finding;
}
