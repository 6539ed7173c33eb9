import { SECOND } from "./clock";
import type { Endpoint } from "./endpoints";
import { ApiError } from "./errors";
import { quote } from "./text";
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
    `Couldn't ${endpoint.action} (${describeReply(reply)}).${said} ${nextStep(endpoint, reply.status, type)}`,
    { status: reply.status, requestId: header(reply, "x-request-id"), retryAfterMs: retryAfterMs(reply) },
  );
}

function nextStep({ method, path }: Endpoint<unknown>, status: number, type: unknown): string {
  const renting = method === "POST";
  if (status < 400) return "Redirects aren't followed, to protect the key. Check PENDRA_BASE_URL.";
  if (status === 400 && renting)
    return "Check the model ids, or choose a GPU whose machines have more memory.";
  if (status === 401) {
    return (
      "The key is wrong or revoked. Put a valid one in pendra:apiKey or PENDRA_API_KEY. " +
      "Destroy and refresh see only the config of the last up, so give them a new key in PENDRA_API_KEY."
    );
  }
  if (status === 402) {
    return (
      "The organisation has no payment card, has too little credit for the next hour of its GPUs, " +
      "or has reached its monthly budget. Put that right in Pendra's console."
    );
  }
  if (status === 403) return whatIsMissing(method, path, type);
  if (status === 404) return "Check the id, that the key is of the right organisation, and PENDRA_BASE_URL.";
  if (status === 409 && renting)
    return "There is no capacity just now. Try later, or list more GPUs in gpuModelId.";
  if (status === 429)
    return "Pendra's rate limit was reached. Try again later, when less else uses this key.";
  if (status >= 500) return "The fault is on Pendra's side. Try again later.";
  return "Check the values that were sent.";
}

function whatIsMissing(method: string, path: string, type: unknown): string {
  if (type === "plan_required") return "This needs Pendra's Pro or Enterprise plan.";
  if (!path.startsWith("/compute")) {
    return `Use a key with the "Usage & workers" permission (${path.split(/[/?]/)[1]}:read).`;
  }
  const role = method === "GET" ? "" : ", held by an owner or operator of the organisation";
  return `Use a key with the "GPU rental" permission${role}.`;
}

interface ErrorBody {
  detail?: unknown;
  error?: { message?: unknown; type?: unknown };
}

function readErrorBody(text: string): { words: string; type?: unknown } {
  let body: ErrorBody | null;
  try {
    body = JSON.parse(text) as ErrorBody | null;
  } catch {
    // A proxy's page of HTML.
    return {
      words: text
        .slice(0, 2000)
        .replace(/(<[^<>]*>|\s)+/g, " ")
        .trim(),
    };
  }
  const said = body?.error?.message ?? body?.detail ?? body?.error ?? "";
  const words = [said]
    .flat()
    .slice(0, 10)
    .map((part: unknown) => {
      const message = (part as { msg?: unknown } | null)?.msg ?? part;
      return typeof message === "string" ? message : JSON.stringify(message);
    });
  return { words: words.join("; "), type: body?.error?.type };
}

function retryAfterMs(reply: HttpReply): number | undefined {
  const text = header(reply, "retry-after")?.trim();
  if (!text) return undefined;
  const ms = /^[\d.]+$/.test(text)
    ? Number(text) * SECOND
    : Date.parse(text) - Date.parse(header(reply, "date") ?? "");
  return ms >= 0 ? ms : undefined;
}
