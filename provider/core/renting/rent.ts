import type { Order } from "../../api/endpoints";
import { ApiError, hasStatus } from "../../api/errors";
import type { Gpu, Rental } from "../../api/schemas/compute";
import { abortable } from "../../base/abort";
import { MINUTE } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import type { Connection } from "../connection";
import { type Choice, choose } from "../offers/choice";
import { describePrice } from "../rental/status";
import type { Terms } from "../terms";

/** After the first round, capacity is sought for this long: ten more POSTs, at Pendra's limit. */
const SEEK_CAPACITY_FOR_MS = 10 * MINUTE;
const SEEK_CAPACITY_POSTS = 10;
const CATALOGUE_FRESH_FOR_MS = 5 * MINUTE;

export interface Renter {
  /** Sends one order when the rate limit allows. A refusal is thrown as an ApiError. */
  place(order: Omit<Order, "name">): Promise<Rental>;
  report: Reporter;
  /** Ends any wait for capacity. */
  signal?: AbortSignal;
}

/** The catalogue as a run first read it, which is the one that its check quoted prices from. */
const quotedCatalogues = new WeakMap<Connection, Gpu[]>();

/** Rents one GPU on these terms, trying each candidate in turn. It returns as soon as Pendra has accepted. */
export async function rent(connection: Connection, terms: Terms, renter: Renter): Promise<Rental> {
  const { place, report } = renter;
  const choice = await awaitChoice(connection, terms, renter);
  const [first] = choice.candidates;
  if (!first) {
    const reasons =
      choice.mistakes.length > 0 ? choice.mistakes.map(({ reason }) => reason) : choice.warnings;
    throw new PendraError(`No GPU could be chosen, and nothing was rented. ${reasons.join(" ")}`);
  }

  const line = choice.candidates.slice(1);
  let giveUpAt = Infinity;
  for (let offer = first, posts = 1; ; posts++) {
    const { gpuModelId, tierId } = offer;
    const result = await attempt(place({ gpuModelId, tierId, models: choice.models }));
    if (!(result instanceof PendraError)) {
      if (offer !== first) {
        report.warn(
          `${first.gpuModelId} was refused, so ${gpuModelId} was rented, at ${describePrice(result.pricePerHourGbp)}.`,
        );
      }
      return result;
    }
    if (hasStatus(result, 404, 422)) throw withAdvice(result, choice);
    if (!hasStatus(result, 400, 409)) throw result;

    // Capacity may come back, but a machine that is too small stays so.
    if (result.status === 409) line.push(offer);
    const extraPosts = posts - choice.candidates.length;
    if (extraPosts === 0) giveUpAt = connection.clock.now() + SEEK_CAPACITY_FOR_MS;
    const next = line.shift();
    if (!next || extraPosts >= SEEK_CAPACITY_POSTS || connection.clock.now() >= giveUpAt) {
      throw withAdvice(result, choice);
    }
    report.progress(`${gpuModelId} was refused (HTTP ${result.status}); ${next.gpuModelId} is next`);
    offer = next;
  }
}

/** While nothing that would do is listed there is no GPU to ask for, so the catalogue is read in place of each POST. */
async function awaitChoice(
  connection: Connection,
  terms: Terms,
  { report, signal }: Renter,
): Promise<Choice> {
  const { clock, client } = connection;
  const [earlier, catalogue, models] = await Promise.all([
    quotedCatalogues.get(connection) ?? connection.catalogue.read(),
    connection.catalogue.readWithRetries(CATALOGUE_FRESH_FOR_MS),
    terms.models.length > 0 ? connection.models.readWithRetries(CATALOGUE_FRESH_FOR_MS) : [],
  ]);
  let choice = choose(terms, catalogue, models);

  // If the GPU that was quoted has sold out since, the cheapest that is left is one that nobody agreed to.
  const quotedFrom = earlier instanceof PendraError ? catalogue : earlier;
  if (!(quotedFrom instanceof PendraError)) quotedCatalogues.set(connection, quotedFrom);
  if (!terms.gpuModelId && terms.maxPricePerHourGbp === undefined) {
    const quoted = choose(terms, quotedFrom, models);
    if (priceOf(quoted) < priceOf(choice)) return quoted;
  }

  const giveUpAt = clock.now() + SEEK_CAPACITY_FOR_MS;
  for (let reads = 0; choice.soldOut && reads < SEEK_CAPACITY_POSTS && clock.now() < giveUpAt; reads++) {
    report.progress(`waiting for capacity in ${terms.tierId}`);
    await abortable(clock.sleep(client.settings.rentIntervalMs), signal);
    const latest = await connection.catalogue.read(0);
    if (!(latest instanceof PendraError)) choice = choose(terms, latest, models);
  }
  return choice;
}

const priceOf = ({ candidates }: Choice): number => candidates[0]?.pricePerHourGbp ?? Infinity;

function withAdvice(refusal: ApiError, { advice }: Choice): ApiError {
  return advice ? new ApiError(`${refusal.message} ${advice}`, refusal) : refusal;
}
