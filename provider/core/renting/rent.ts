import type { Order } from "../../api/endpoints";
import { ApiError, hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/async";
import { MINUTE } from "../../base/clock";
import { attempt, orThrow, PendraError, unlessFailed } from "../../base/errors";
import { describePrice } from "../../base/money";
import type { Caller } from "../../base/reporter";
import { sentences } from "../../base/text";
import { describeMistakes } from "../../base/validation";
import type { Connection } from "../connection";
import { type Choice, choose } from "../offers/choice";
import type { Terms } from "../terms";

/** After the first round, capacity is sought for this long: ten more POSTs, at Pendra's limit. */
const SEEK_CAPACITY_FOR_MS = 10 * MINUTE;
const SEEK_CAPACITY_POSTS = 10;
const CATALOGUE_FRESH_FOR_MS = 5 * MINUTE;

export interface Renter extends Caller {
  /** Sends one order when the rate limit allows. A refusal is thrown as an ApiError. */
  place(order: Omit<Order, "name">): Promise<Rental>;
}

/** Rents one GPU on these terms, trying each candidate in turn. It returns as soon as Pendra has accepted. */
export async function rent(connection: Connection, terms: Terms, renter: Renter): Promise<Rental> {
  const { place, report } = renter;
  const { candidates, models, mistakes, warnings, advice } = await awaitChoice(connection, terms, renter);
  const [first, ...line] = candidates;
  const why = describeMistakes(mistakes) || warnings.join(" ");
  if (!first) throw new PendraError(`No GPU could be chosen, and nothing was rented. ${why}`);

  let giveUpAt = Infinity;
  for (let offer = first, posts = 1; ; posts++) {
    const { gpuModelId, tierId } = offer;
    const result = await attempt(place({ gpuModelId, tierId, models }));
    if (!hasStatus(result, 400, 404, 409, 422)) {
      const rental = orThrow(result);
      const rented = `${gpuModelId} was rented, at ${describePrice(rental.pricePerHourGbp)}`;
      if (offer !== first) report.warn(`${first.gpuModelId} was refused, so ${rented}.`);
      return rental;
    }

    // Capacity may come back, but a machine that is too small stays so.
    if (result.status === 409) line.push(offer);
    const extraPosts = posts - candidates.length;
    if (extraPosts === 0) giveUpAt = connection.clock.now() + SEEK_CAPACITY_FOR_MS;
    const next = [400, 409].includes(result.status) && line.shift();
    if (!next || extraPosts >= SEEK_CAPACITY_POSTS || connection.clock.now() >= giveUpAt)
      throw new ApiError(sentences(result.message, advice), result);
    report.progress(`${gpuModelId} was refused (HTTP ${result.status}); ${next.gpuModelId} is next`);
    offer = next;
  }
}

/** While nothing that would do is listed there is no GPU to ask for, so the catalogue is read in place of each POST. */
async function awaitChoice(connection: Connection, terms: Terms, caller: Caller): Promise<Choice> {
  const { clock } = connection;
  const [earlier, catalogue, models] = await Promise.all([
    connection.quotedCatalogue ?? connection.catalogue.read(),
    connection.catalogue.readWithRetries(CATALOGUE_FRESH_FOR_MS),
    terms.models.length > 0 ? connection.models.readWithRetries(CATALOGUE_FRESH_FOR_MS) : [],
  ]);
  let choice = choose(terms, catalogue, models);

  // If the GPU that was quoted has sold out since, the cheapest that is left is one that nobody agreed to.
  connection.quotedCatalogue = unlessFailed(earlier) ?? unlessFailed(catalogue);
  if (!terms.gpuModelId && terms.maxPricePerHourGbp === undefined) {
    const quoted = choose(terms, connection.quotedCatalogue ?? catalogue, models);
    if (priceOf(quoted) < priceOf(choice)) return quoted;
  }

  const giveUpAt = clock.now() + SEEK_CAPACITY_FOR_MS;
  for (let reads = 0; choice.soldOut && reads < SEEK_CAPACITY_POSTS && clock.now() < giveUpAt; reads++) {
    caller.report.progress(`waiting for capacity in ${terms.tierId}`);
    await abortable(clock.sleep(connection.settings.rentIntervalMs), caller.signal);
    const latest = unlessFailed(await connection.catalogue.read(0));
    if (latest) choice = choose(terms, latest, models);
  }
  return choice;
}

const priceOf = ({ candidates }: Choice): number => candidates[0]?.pricePerHourGbp ?? Infinity;
