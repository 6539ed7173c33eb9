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
import { type Owner, ownerOf } from "../stacks/owners";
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
  const fits = (text: string): boolean =>
    end === undefined ? text === start : text.startsWith(start) && text.endsWith(end);
  const isAmong = (names: (string | null | undefined)[]): boolean =>
    /[^…]/.test(name) && names.some((text) => text && fits(text.toLowerCase()));
  const byWorker = ({ workerName, rental }: LiveRental): boolean => isAmong([workerName, rental.workerId]);
  const ownersOf = ({ owner, holders }: LiveRental): Owner[] =>
    [owner ?? [], holders.map(({ urn }) => ownerOf(urn))].flat();
  const byResource = (gpu: LiveRental): boolean =>
    isAmong(ownersOf(gpu).flatMap(({ stack, resource }) => [resource, `${stack}/${resource}`]));
  const matches = live.filter((gpu) => byWorker(gpu) || byResource(gpu));
  const [first] = matches;
  const unread = whyUnreadable(stacks).join(" ");
  // A stack that can't be read may have a resource of the same name.
  if (first && matches.length === 1 && (!unread || byWorker(first))) return { id: first.rental.id, name };

  const describe = ({ rental, owner, ownership, workerName }: LiveRental): string =>
    `${rental.id} (${owner ? `${owner.resource} in ${owner.stack}` : workerName}, ${ownership})`;
  const why = first
    ? `it ${matches.length > 1 ? "fits" : "may fit"} several GPUs, so give an id: ${listed(matches.map(describe))}.`
    : "no live GPU has that name or id. `npx pulumi-pendra status` lists them; for another stack's, add --stack.";
  return { id: null, name, error: `${quote(name)} wasn't stopped: ${why} ${unread}`.trim() };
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
