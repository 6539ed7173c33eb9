import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { attempt, failureIn, optional } from "../../base/errors";
import { rentalId } from "../../base/ids";
import { describePrice } from "../../base/money";
import { listed, quote, sentences } from "../../base/text";
import { stopRental } from "../../core/rental/stop";
import { type CommandResult, connect } from "../command";
import { type LiveRental, survey, type Survey } from "../stacks/live";
import { type Owner, ownerOf } from "../stacks/owners";
import { readStacksIfAble, type StackOptions, whyUnreadable } from "../stacks/read";
import { confirm, note } from "../terminal/output";
import { mapConcurrently } from "../terminal/progress";

/** What was typed, as a rental. */
interface Target {
  id: string | null;
  /** What was typed, if that isn't the id. */
  name?: string;
  error?: string;
}

export async function run(
  typed: string[],
  options: StackOptions & { yes?: boolean },
): Promise<CommandResult> {
  const connection = connect();
  const names = typed.map(rentalId);
  // Ids need no state, so that they work when nothing else does.
  const found = names.every(isUuid) ? undefined : await survey(connection, () => readStacksIfAble(options));
  const all = names.map((name) => (found && !isUuid(name) ? findByName(name, found) : { id: name }));
  const targets = [...new Map(all.map((target) => [target.id ?? target.name, target])).values()];
  const mayStop = options.yes || (await showAndConfirm(connection, targets));

  const results = await mapConcurrently(targets, async ({ id, name, error }) => {
    if (id === null || !mayStop) return { id, name, stopped: false, error };
    const failure = failureIn(await attempt(stopRental(connection, { id })));
    return { id, name, stopped: !failure, error: failure };
  });
  const fate = mayStop ? "is stopped" : "was left running";
  const lines = results.map((target) => target.error ?? `Rental ${labelOf(target)} ${fate}.`);
  return { json: results, text: () => lines, needsPerson: results.some(({ stopped }) => !stopped) };
}

const labelOf = ({ id, name }: Target): string => sentences(id, name && `(${name})`);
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

async function showAndConfirm(client: Client, targets: Target[]): Promise<boolean> {
  const known = targets.filter(({ id }) => id !== null);
  await mapConcurrently(known, async (target) => {
    const rental = await optional(client.call(endpoints.rental(target.id ?? "")));
    const about =
      rental &&
      `${rental.status}, ${rental.gpuModelId} in ${rental.requestedTierId} at ${describePrice(rental.pricePerHourGbp)}`;
    note(`${labelOf(target)}: ${about ?? "couldn't be read"}`);
  });
  return known.length > 0 && confirm("A stopped rental can't be restarted. Stop these?");
}
