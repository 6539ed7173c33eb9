import { SECOND } from "../../base/clock";
import { quote } from "../../base/text";
import type { Endpoint } from "../endpoints";
import { ApiError } from "../errors";
import { type ErrorBody, readErrorBody } from "./error-body";
import type { HttpReply } from "./transport";

export function header(reply: HttpReply, name: string): string | undefined {
  const value = reply.headers[name];
  return Array.isArray(value) ? value[0] : value;
}

/** Names a reply for Pendra's support. */
export function describeReply(reply: HttpReply): string {
  const requestId = header(reply, "x-request-id");
  return `HTTP ${reply.status}${requestId ? `, request ${requestId.slice(0, 100)}` : ""}`;
}

/** The one place where a refusal becomes a message: what failed, Pendra's words, and what to do next. */
export function translateRefusal(endpoint: Endpoint<unknown>, reply: HttpReply): ApiError {
  const { words, type } = readErrorBody(reply.body);
  const said = words ? ` Pendra says: ${quote(words)}.` : "";
  return new ApiError(
    `Couldn't ${endpoint.action} (${describeReply(reply)}).${said} ${nextStep(endpoint, reply.status, { words, type })}`,
    { status: reply.status, requestId: header(reply, "x-request-id"), retryAfterMs: retryAfterMs(reply) },
  );
}

/** A slow answer's 200 is sent before the worker has finished, so its failure comes in the body. It counts as a 502. */
export function translateLateFailure({ action }: Endpoint<unknown>, reply: HttpReply): ApiError {
  const said = quote(readErrorBody(reply.body).words);
  return new ApiError(`Couldn't ${action} (${describeReply(reply)}, then an error). Pendra says: ${said}.`, {
    status: 502,
    requestId: header(reply, "x-request-id"),
  });
}

function nextStep(endpoint: Endpoint<unknown>, status: number, { words, type }: ErrorBody): string {
  const { rents: renting, infers } = endpoint;
  if (type === "plan_required") return "This needs Pendra's Pro or Enterprise plan.";
  if (status === 402 && infers) return "Check the organisation's plan and credit in Pendra's console.";
  if (status === 404 && infers) return "That worker isn't connected, or doesn't serve that model.";
  if (status < 400) return "Redirects aren't followed, to protect the key. Check PENDRA_BASE_URL.";
  if (status === 400 && renting)
    return "Check the model ids, or choose a GPU whose machines have more memory.";
  if (status === 401) {
    return (
      "The key is wrong or revoked. Put a valid one in pendra:apiKey or PENDRA_API_KEY. " +
      "Destroy and refresh see only the config of the last up, so give them a new key in PENDRA_API_KEY."
    );
  }
  if (status === 402 && words) return "Put that right in Pendra's console.";
  if (status === 402) {
    return (
      "The organisation has no payment card, has too little credit for the next hour of its GPUs, " +
      "or has reached its monthly budget. Put that right in Pendra's console."
    );
  }
  if (status === 403) return whatIsMissing(endpoint);
  if (status === 404) return "Check the id, that the key is of the right organisation, and PENDRA_BASE_URL.";
  if (status === 409 && renting)
    return "There is no capacity just now. Try later, or list more GPUs in gpuModelId.";
  if (status === 429)
    return "Pendra's rate limit was reached. Try again later, when less else uses this key.";
  if (status >= 500) return "The fault is on Pendra's side. Try again later.";
  return "Check the values that were sent.";
}

function whatIsMissing({ method, path, infers }: Endpoint<unknown>): string {
  if (infers || path.startsWith("/models")) return "Use a key that may run inference.";
  if (!path.startsWith("/compute")) {
    return `Use a key with the "Usage & workers" permission (${path.split(/[/?]/)[1]}:read).`;
  }
  const role = method === "GET" ? "" : ", held by an owner or operator of the organisation";
  return `Use a key with the "GPU rental" permission${role}.`;
}

function retryAfterMs(reply: HttpReply): number | undefined {
  const text = header(reply, "retry-after")?.trim();
  if (!text) return undefined;
  const ms = /^[\d.]+$/.test(text)
    ? Number(text) * SECOND
    : Date.parse(text) - Date.parse(header(reply, "date") ?? "");
  return ms >= 0 ? ms : undefined;
}
