import * as endpoints from "../../api/endpoints";
import { attempt, optional, PendraError } from "../../base/errors";
import { rentalId } from "../../base/ids";
import { listed, printable, quote } from "../../base/text";
import type { Connection } from "../../core/connection";
import { describePrice } from "../../core/rental/status";
import { stopRental } from "../../core/stopping/stop";
import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { type LiveRental, survey, type Survey } from "../stacks/live";
import { ownerOf } from "../stacks/owners";
import { readStacksIfAble, type StackOptions, whyUnreadable } from "../stacks/read";
import { mapConcurrently } from "../terminal/concurrently";
import { confirm } from "../terminal/confirm";
import { note } from "../terminal/output";

interface Options extends StackOptions {
  yes?: boolean;
}

/** What was typed, as a rental. */
interface Target {
  id: string | null;
  /** What was typed, if that isn't the id. */
  name?: string;
  error?: string;
}

export async function run(typed: string[], options: Options): Promise<CommandResult> {
  const connection = connect();
  const names = typed.map(rentalId);
  // Ids need no state, so that they work when nothing else does.
  const found = names.every(isUuid) ? undefined : await survey(connection, () => readStacksIfAble(options));
  const all = names.map((name) => (found && !isUuid(name) ? findByName(name, found) : { id: name }));
  const targets = [...new Map(all.map((target) => [target.id ?? target.name, target])).values()];
  const mayStop = options.yes || (await showAndConfirm(connection, targets));

  const results = await mapConcurrently(targets, async ({ id, name, error }) => {
    if (id === null || !mayStop) return { id, name, stopped: false, error };
    const result = await attempt(stopRental(connection, { id }));
    const failure = result instanceof PendraError ? result.message : undefined;
    return { id, name, stopped: !failure, error: failure };
  });
  const describe = ({ id, name, error }: Target): string =>
    printable(
      error ?? `Rental ${id}${name ? ` (${name})` : ""} ${mayStop ? "is stopped" : "was left running"}.`,
    );
  return {
    json: results,
    text: () => results.map(describe).join("\n"),
    needsPerson: results.some(({ stopped }) => !stopped),
  };
}

const isUuid = (text: string): boolean => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(text);

/** The one live GPU that has this name. An ellipsis stands for what `status` cut out of a long one. */
function findByName(name: string, { live, rentals, stacks }: Survey): Target {
  if (rentals.has(name)) return { id: name };
  const [start = "", end] = name.toLowerCase().split("…");
  const fits = (text: string = ""): boolean =>
    end === undefined
      ? text.toLowerCase() === start
      : text.toLowerCase().startsWith(start) && text.toLowerCase().endsWith(end);
  const byWorker = ({ workerName, rental }: LiveRental): boolean =>
    fits(workerName) || fits(rental.workerId ?? "");
  const byResource = ({ owner, holders }: LiveRental): boolean =>
    [owner, ...holders.map(({ urn }) => ownerOf(urn))].some(
      (one) => one && (fits(one.resource) || fits(`${one.stack}/${one.resource}`)),
    );
  const matches = /[^…]/.test(name) ? live.filter((gpu) => byWorker(gpu) || byResource(gpu)) : [];

  const refuse = (why: string): Target => ({
    id: null,
    name,
    error: `${quote(name)} wasn't stopped: ${why}`,
  });
  const [only, ...others] = matches;
  const unread = whyUnreadable(stacks).join(" ");
  const shown = listed(
    matches.map(
      ({ rental, owner, ownership, workerName }) =>
        `${rental.id} (${owner ? `${owner.resource} in ${owner.stack}` : workerName}, ${ownership})`,
    ),
  );
  if (!only)
    return refuse(
      `no live GPU has that name. ${unread || "Check the name or the id with `npx pulumi-pendra status`; for another stack's, add --stack."}`,
    );
  if (others.length > 0) return refuse(`it fits several GPUs, so give an id: ${shown}.`);
  if (unread && !byWorker(only))
    return refuse(`it fits ${shown}, and may fit others, so give the id. ${unread}`);
  return { id: only.rental.id, name };
}

async function showAndConfirm({ client }: Connection, targets: Target[]): Promise<boolean> {
  const known = targets.filter(({ id }) => id !== null);
  await mapConcurrently(known, async ({ id, name }) => {
    const rental = await optional(client.call(endpoints.rental(id ?? "")));
    const about = rental
      ? `${rental.status}, ${rental.gpuModelId} in ${rental.requestedTierId} at ${describePrice(rental.pricePerHourGbp)}`
      : "couldn't be read";
    note(`${id}${name ? ` (${name})` : ""}: ${about}`);
  });
  return known.length > 0 && confirm("A stopped rental can't be restarted. Stop these?");
}
