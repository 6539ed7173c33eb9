import { z } from "zod";
import { Client } from "../api/client";
import * as endpoints from "../api/endpoints";
import { UnreadableRows } from "../api/errors";
import { EVENT_PAGE_SIZE, LOG_PAGE_SIZE, pages } from "../api/paging";
import type { Rental } from "../api/schemas/compute";
import { readSettings } from "../api/settings";
import { PendraError } from "../base/errors";
import { rentalId } from "../base/ids";
import { describeMistakes, listOf, numeric, oneOf, parseArguments, price, text } from "../base/validation";
import { findOffers } from "../core/offers/find-offers";

const wholeNumber = (what: string, least: number, most: number): z.ZodType<number> =>
  numeric(what, (value) => value >= least && value <= most && Math.floor(value) === value);

/** Every argument of every data source, with the range that Pendra documents. */
const ARGUMENTS = z.object({
  id: text.transform(rentalId),
  workerId: text,
  eventType: text.toLowerCase(),
  tierId: text,
  models: listOf(text),
  maxPricePerHourGbp: price,
  limit: wholeNumber("a whole number from 1 up, or Infinity", 1, Infinity),
  days: wholeNumber("a whole number from 1 to 365", 1, 365),
  sort: oneOf("tokens", "requests"),
  range: oneOf("1h", "24h", "7d", "30d"),
});
type Arguments = z.infer<typeof ARGUMENTS>;

const PAGE_SIZES = { logs: LOG_PAGE_SIZE, events: EVENT_PAGE_SIZE };
const DEFAULT_LIMIT = 50;

/** What one call of a data source works with. */
export class Api {
  readonly endpoints = endpoints;

  constructor(
    private readonly source: string,
    private readonly given: unknown,
    private readonly connect: () => Client,
  ) {}

  /** Checks the caller's arguments, before any request. */
  args<Required extends keyof Arguments = never, Optional extends keyof Arguments = never>(names: {
    required?: Required[];
    optional?: Optional[];
  }): Pick<Arguments, Required> & Partial<Pick<Arguments, Optional>> {
    const schema = z.object({
      ...Object.fromEntries((names.required ?? []).map((name) => [name, ARGUMENTS.shape[name]])),
      ...Object.fromEntries((names.optional ?? []).map((name) => [name, ARGUMENTS.shape[name].optional()])),
    });
    const given = this.given ?? {};
    if (typeof given !== "object")
      throw new PendraError(`${this.source} takes an object: { ${Object.keys(schema.shape).join(", ")} }.`);
    const { values, mistakes } = parseArguments(schema, given);
    if (!values) throw new PendraError(`${this.source}: ${describeMistakes(mistakes)}`);
    return values as Pick<Arguments, Required> & Partial<Pick<Arguments, Optional>>;
  }

  call<T>(endpoint: endpoints.Endpoint<T>): Promise<T> {
    return this.connect().call(endpoint);
  }

  /** A row with no id is left out, as in every other list, unless no row has one. */
  rentals(): Promise<Rental[]> {
    return this.call(endpoints.rentals).catch((error: unknown) => {
      if (error instanceof UnreadableRows && error.rentals.length > 0) return error.rentals;
      throw error;
    });
  }

  async page<T extends { id: string }>(
    list: keyof typeof PAGE_SIZES,
    endpoint: (page: endpoints.Page) => endpoints.Endpoint<T[]>,
    limit: number = DEFAULT_LIMIT,
  ): Promise<T[]> {
    const all: T[][] = [];
    for await (const rows of pages(this.connect(), endpoint, PAGE_SIZES[list], limit)) all.push(rows);
    return all.flat();
  }

  offers(wanted: Parameters<typeof findOffers>[1]): ReturnType<typeof findOffers> {
    return findOffers(this.connect(), wanted);
  }
}

const clients = new Map<string, Client>();

/** One client for each set of settings, so that calls share connections. Inline stacks may differ in key. */
export function clientFor(configKey: string | undefined): Client {
  const settings = readSettings(process.env, configKey);
  const name = JSON.stringify(settings);
  const client = clients.get(name) ?? new Client(settings);
  clients.set(name, client);
  return client;
}
