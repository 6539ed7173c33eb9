import { z } from "zod";
import { mapFields, omitNullish } from "../base/collections";
import { PendraError } from "../base/errors";
import { quote } from "../base/text";
import type { JsonReply } from "./http/transport";
import { readRentals } from "./rental-list";
import * as compute from "./schemas/compute";
import * as inference from "./schemas/inference";
import { list, page } from "./schemas/lenient";
import * as usage from "./schemas/usage";
import * as workers from "./schemas/workers";

/** One call of Pendra's API, ready for `Client`. */
export interface Endpoint<T> {
  /** Finishes the sentence "Couldn't …". */
  action: string;
  method: "GET" | "POST" | "DELETE";
  path: string;
  headers?: Record<string, string>;
  body?: object;
  schema: z.ZodType<T>;
  /** Keeps the reply's keys as they were sent. */
  verbatim?: boolean;
  /** It may rent a GPU, so it is never sent twice. */
  rents?: boolean;
  /** It runs a model, and can fail after its 200 has been sent. */
  infers?: boolean;
  /** Builds the body from as many replies as it takes. `read` sends the request with a query added. */
  gather?(read: (query: string) => Promise<JsonReply>): Promise<T>;
}

export interface Order {
  gpuModelId: string;
  tierId: string;
  models: string[];
  name: string;
}

export interface Page {
  limit: number;
  offset: number;
}

type Query = Record<string, string | number | undefined>;

function get<T>(action: string, path: string, schema: z.ZodType<T>, query: Query = {}): Endpoint<T> {
  const search = new URLSearchParams(mapFields(omitNullish(query), String));
  return { action, method: "GET", path: search.size ? `${path}?${search}` : path, schema };
}

/** An id as one part of a path. No encoding stops a server from reading dots as a way up, so they are refused. */
function part(id: string): string {
  if (/^\.{0,2}$|\p{Cs}/u.test(id))
    throw new PendraError(`${quote(id)} can't be an id. Give the id from Pendra.`);
  return encodeURIComponent(id);
}

// zod compiles a schema on its first use, so each is built once.

const inflightList = list(usage.inflightRequest);
const logList = page(usage.usageLog);
const eventList = page(workers.workerEvent);

export const catalogue = get("read the GPU catalogue", "/compute/catalogue", list(compute.gpu));
export const models = get("read the model list", "/compute/models", list(compute.model));
export const rentals: Endpoint<compute.Rental[]> = {
  ...get("list rentals", "/compute/instances", z.custom<compute.Rental[]>()),
  gather: readRentals,
};
export const spend = get("read this month's spend", "/compute/spend", compute.spend);

export function rental(id: string): Endpoint<compute.Rental> {
  return get(`read rental ${id}`, `/compute/instances/${part(id)}`, compute.rental);
}

export function placement(id: string): Endpoint<compute.Placement> {
  const path = `/compute/instances/${part(id)}/audit`;
  return { ...get(`read the audit record of rental ${id}`, path, compute.placement), verbatim: true };
}

export function rent({ gpuModelId, tierId, models, name }: Order): Endpoint<compute.Rental> {
  return {
    action: `rent ${gpuModelId} in ${tierId}`,
    method: "POST",
    path: "/compute/instances",
    body: { gpu_model_id: gpuModelId, tier_id: tierId, ...(models.length > 0 && { models }), name },
    schema: compute.newRental,
    rents: true,
  };
}

export function stop(id: string): Endpoint<compute.Rental> {
  return { ...rental(id), action: `stop rental ${id}`, method: "DELETE" };
}

export function inflight(workerId?: string): Endpoint<usage.InflightRequest[]> {
  return get("list requests in flight", "/usage/inflight", inflightList, { worker_id: workerId });
}

export function usageLogs(page: Page, workerId?: string): Endpoint<usage.UsageLog[]> {
  return get("read the usage log", "/usage/logs", logList, { ...page, worker_id: workerId });
}

export function usageTotals(view: string, query?: Query): Endpoint<usage.UsageTotals> {
  return get(`read usage totals (${view})`, `/usage/${view}`, usage.usageTotals, query);
}

export const workerList = get("list workers", "/workers", workers.workers);
export const workerVersion = get(
  "read the newest worker version",
  "/workers/latest-version",
  workers.version,
);

export function workerEvents(page: Page, workerId?: string, type?: string): Endpoint<workers.WorkerEvent[]> {
  const query = { ...page, worker_id: workerId, event_type: type };
  return get("read worker events", "/workers/events", eventList, query);
}

export function workerPower(workerId: string, range: string): Endpoint<workers.WorkerPower> {
  const path = `/workers/${part(workerId)}/power`;
  return get(`read the power history of worker ${workerId}`, path, workers.workerPower, { range });
}

/** The models that connected workers serve: all of them, or those of one kind, such as `chat` or `embedding`. */
export function servedModels(type?: string): Endpoint<inference.ServedModel[]> {
  return get("list the models being served", "/models", inference.servedModels, { type });
}

/** One tiny request that is pinned to a worker. */
export function probe(
  type: "chat" | "embedding",
  model: string,
  workerId: string,
  maxTokens?: number,
): Endpoint<inference.ProbeReply> {
  const chat = { model, messages: [{ role: "user", content: "Hi" }], max_tokens: maxTokens };
  return {
    action: `get an answer from ${model} on worker ${workerId}`,
    method: "POST",
    headers: { "x-pendra-worker-id": workerId },
    infers: true,
    ...(type === "chat"
      ? { path: "/chat/completions", body: chat, schema: inference.chatReply }
      : { path: "/embeddings", body: { model, input: "Hi" }, schema: inference.embeddingReply }),
  };
}
