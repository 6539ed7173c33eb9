import type { z } from "zod";
import { Client } from "../api/client";
import * as endpoints from "../api/endpoints";
import { UnreadableRows } from "../api/errors";
import { EVENT_PAGE_SIZE, LOG_PAGE_SIZE, pages } from "../api/paging";
import type { Rental } from "../api/schemas/compute";
import { readSettings } from "../api/settings";
import { attempt, orThrow, PendraError } from "../base/errors";
import { distinctIds } from "../base/ids";
import { sentences } from "../base/text";
import { requireArguments } from "../base/validation";
import { findVariants, whyNotTier } from "../core/offers/ids";
import { allowedOffers, fits, type Offer } from "../core/offers/offers";
import * as args from "./arguments";

interface Query<Args, Result> {
  schema: z.ZodObject;
  run(client: Client, given: Args): Promise<Result>;
}

function query<Schema extends z.ZodObject, Result>(
  schema: Schema,
  run: Query<z.infer<Schema>, Result>["run"],
): Query<z.infer<Schema>, Result> {
  return { schema, run };
}

const DEFAULT_LIMIT = 50;

/** Every data source, by name. */
export const queries = {
  getCatalogue: query(args.none, (client) => client.call(endpoints.catalogue)),
  getModels: query(args.none, (client) => client.call(endpoints.models)),
  getOffers: query(args.offers, findOffers),
  getRental: query(args.oneRental, (client, { id }) => client.call(endpoints.rental(id))),
  getRentals: query(args.none, listRentals),
  getPlacement: query(args.oneRental, (client, { id }) => client.call(endpoints.placement(id))),
  getSpend: query(args.none, (client) => client.call(endpoints.spend)),
  getInflightRequests: query(args.requests, (client, { workerId }) =>
    client.call(endpoints.inflight(workerId)),
  ),
  getUsageLogs: query(args.logs, (client, { workerId, limit = DEFAULT_LIMIT }) =>
    collect(pages(client, (page) => endpoints.usageLogs(page, workerId), LOG_PAGE_SIZE, limit)),
  ),
  getUsageSummary: query(args.period, (client, period) =>
    client.call(endpoints.usageTotals("summary", period)),
  ),
  getDailyUsage: query(args.period, (client, period) => client.call(endpoints.usageTotals("daily", period))),
  // Pendra documents no value for its default order.
  getUsageBreakdown: query(args.breakdown, (client, { days, sort }) =>
    client.call(endpoints.usageTotals("breakdown", { days, sort: sort === "requests" ? sort : undefined })),
  ),
  getWorkers: query(args.none, (client) => client.call(endpoints.workerList)),
  getWorkerEvents: query(args.events, (client, { workerId, eventType, limit = DEFAULT_LIMIT }) =>
    collect(
      pages(client, (page) => endpoints.workerEvents(page, workerId, eventType), EVENT_PAGE_SIZE, limit),
    ),
  ),
  getWorkerPower: query(args.power, (client, { workerId, range = "24h" }) =>
    client.call(endpoints.workerPower(workerId, range)),
  ),
  getLatestWorkerVersion: query(args.none, (client) => client.call(endpoints.workerVersion)),
};

export type QueryName = keyof typeof queries;
export type ArgsOf<Name extends QueryName> = Parameters<(typeof queries)[Name]["run"]>[1];
export type ResultOf<Name extends QueryName> = Awaited<ReturnType<(typeof queries)[Name]["run"]>>;

/** Runs the data source with this token, once its arguments have been checked. */
export async function runQuery(token: string, given: unknown, connect: () => Client): Promise<unknown> {
  const [name, query] = Object.entries(queries).find(([name]) => token.endsWith(`:${name}`)) ?? [];
  if (!name || !query) throw new PendraError(`Pendra has no data source named ${token}.`);
  // `output.apply(getSpend)` passes a value that nobody meant as an argument.
  const checked = query.schema === args.none ? {} : requireArguments(name, query.schema, given ?? {});
  return query.run(connect(), checked as never);
}

const clients = new Map<string, Client>();

/** One client for each set of settings, so that calls share connections. Inline stacks may differ in key. */
export function clientFor(configKey: string | undefined): Client {
  const settings = readSettings(process.env, configKey);
  return clients.getOrInsertComputed(JSON.stringify(settings), () => new Client(settings));
}

/** The offers that fit, cheapest first, by the rules that a `RentedGpu` with no `gpuModelId` goes by. */
async function findOffers(
  client: Client,
  { tierId, models = [], ...cap }: args.GetOffersArgs,
): Promise<Offer[]> {
  const [catalogue, listed] = await Promise.all([
    client.call(endpoints.catalogue),
    models.length > 0 ? client.call(endpoints.models) : [],
  ]);
  const { variants, errors } = findVariants(distinctIds(models), listed);
  const mistakes = sentences(...errors, tierId && whyNotTier(tierId, catalogue));
  if (mistakes) throw new PendraError(mistakes);
  return allowedOffers(catalogue, tierId).filter((offer) => fits(offer, { variants, ...cap }));
}

/** A row with no id is left out, as in every other list, unless no row has one. */
async function listRentals(client: Client): Promise<Rental[]> {
  const list = await attempt(client.call(endpoints.rentals));
  return list instanceof UnreadableRows && list.rentals.length > 0 ? list.rentals : orThrow(list);
}

const collect = async <T>(pages: AsyncIterable<T[]>): Promise<T[]> => (await Array.fromAsync(pages)).flat();
