import { SECOND } from "../../base/clock";
import { isObject } from "../../base/collections";
import { quote, sentences } from "../../base/text";
import { faultyField } from "../../base/validation";
import type { Endpoint } from "../endpoints";
import { ApiError, ReplyError } from "../errors";
import { camelCaseKeys } from "./camel-case";
import { type ErrorBody, readErrorBody } from "./error-body";
import type { HttpReply, JsonReply } from "./transport";

// The one place where a reply becomes a value, or a message: what failed, Pendra's words, and what to do next.

/** Throws any refusal. */
export function readJson(endpoint: Endpoint<unknown>, reply: HttpReply): JsonReply {
  const { status, requestId } = reply;
  if (status < 200 || status > 299) {
    const { words, type } = readErrorBody(reply.body);
    const said = words && `Pendra says: ${quote(words)}.`;
    const failed = `Couldn't ${endpoint.action} (${describeReply(reply)}).`;
    const message = sentences(failed, said, nextStep(endpoint, status, { words, type }));
    throw new ApiError(message, { status, requestId, retryAfterMs: retryAfterMs(reply) });
  }
  try {
    const json: unknown = JSON.parse(reply.body);
    return { ...reply, json: endpoint.verbatim ? json : camelCaseKeys(json) };
  } catch {
    throw unreadable(endpoint, reply, "isn't JSON");
  }
}

export function parseReply<T>(endpoint: Endpoint<T>, reply: JsonReply): T {
  // A slow answer's 200 is sent before the worker has finished, so its failure comes in the body. It counts as a 502.
  if (endpoint.infers && isObject(reply.json) && reply.json.error) {
    const failed = `Couldn't ${endpoint.action} (${describeReply(reply)}, then an error).`;
    const said = `Pendra says: ${quote(readErrorBody(reply.body).words)}.`;
    throw new ApiError(sentences(failed, said), { ...reply, status: 502 });
  }
  const { data, error } = endpoint.schema.safeParse(reply.json);
  if (!error) return data;
  const why = `isn't as documented: ${faultyField(error) ?? "body"}: ${error.issues[0]?.message}`;
  throw unreadable(endpoint, reply, why);
}

/** Names a reply for Pendra's support. */
function describeReply({ status, requestId }: HttpReply): string {
  return `HTTP ${status}${requestId ? `, request ${requestId.slice(0, 100)}` : ""}`;
}

function unreadable({ action }: Endpoint<unknown>, reply: HttpReply, why: string): ReplyError {
  const advice = "Check PENDRA_BASE_URL, and run `npx pulumi-pendra doctor`.";
  return new ReplyError(`Couldn't ${action}: the reply (${describeReply(reply)}) ${why}. ${advice}`);
}

const ADVICE: Record<number, string> = {
  401:
    "The key is wrong or revoked. Put a valid one in pendra:apiKey or PENDRA_API_KEY. " +
    "Destroy and refresh see only the config of the last up, so give them a new key in PENDRA_API_KEY.",
  402:
    "The organisation has no payment card, has too little credit for the next hour of its GPUs, " +
    "or has reached its monthly budget. Put that right in Pendra's console.",
  404: "Check the id, that the key is of the right organisation, and PENDRA_BASE_URL.",
  429: "Pendra's rate limit was reached. Try again later, when less else uses this key.",
};
const ADVICE_ON_RENTING: Record<number, string> = {
  400: "Check the model ids, or choose a GPU whose machines have more memory.",
  409: "There is no capacity just now. Try later, or list more GPUs in gpuModelId.",
};
const ADVICE_ON_INFERENCE: Record<number, string> = {
  402: "Check the organisation's plan and credit in Pendra's console.",
  404: "That worker isn't connected, or doesn't serve that model.",
};

function nextStep(endpoint: Endpoint<unknown>, status: number, { words, type }: ErrorBody): string {
  if (type === "plan_required") return "This needs Pendra's Pro or Enterprise plan.";
  if (status < 400) return "Redirects aren't followed, to protect the key. Check PENDRA_BASE_URL.";
  if (status >= 500) return "The fault is on Pendra's side. Try again later.";
  if (status === 403) return whatIsMissing(endpoint);
  if (status === 402 && words && !endpoint.infers) return "Put that right in Pendra's console.";
  const particular = endpoint.rents ? ADVICE_ON_RENTING : endpoint.infers ? ADVICE_ON_INFERENCE : {};
  return particular[status] ?? ADVICE[status] ?? "Check the values that were sent.";
}

function whatIsMissing({ method, path, infers }: Endpoint<unknown>): string {
  const [, area] = path.split(/[/?]/);
  if (infers || area === "models") return "Use a key that may run inference.";
  if (area !== "compute") return `Use a key with the "Usage & workers" permission (${area}:read).`;
  const role = method === "GET" ? "" : ", held by an owner or operator of the organisation";
  return `Use a key with the "GPU rental" permission${role}.`;
}

function retryAfterMs({ headers: { date = "", "retry-after": given = "" } }: HttpReply): number | undefined {
  const ms = /^[\d.]+$/.test(given.trim()) ? Number(given) * SECOND : Date.parse(given) - Date.parse(date);
  return ms >= 0 ? ms : undefined;
}
