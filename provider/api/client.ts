import { isDeepStrictEqual } from "node:util";
import { backoffMs, type Clock, MINUTE, SECOND, systemClock } from "../base/clock";
import { attempt, messageOf, PendraError } from "../base/errors";
import type { Endpoint } from "./endpoints";
import { hasStatus, isTransient, NetworkError, ReplyError } from "./errors";
import { camelCaseKeys } from "./http/camel-case";
import { describeReply, header, translateLateFailure, translateRefusal } from "./http/refusal";
import { ServerClock } from "./http/server-clock";
import { type HttpReply, httpTransport, type Transport } from "./http/transport";
import { isObject } from "./schemas/lenient";
import { fingerprint, type Settings } from "./settings";

/** Who is asking whom. A 404 means something only to an identity that once saw the resource. */
export interface Identity {
  baseUrl: string;
  keyFingerprint: string;
}

/** Few enough to stay clear of Pendra's general rate limit, whose size isn't documented. */
export const REQUESTS_AT_ONCE = 8;

const TIMEOUT_MS = 15 * SECOND;
const MOST_ATTEMPTS = 5;
const RETRY_FOR_MS = 25 * SECOND;
const RATE_LIMITED_FOR_MS = 2 * MINUTE;

export class Client {
  readonly serverClock = new ServerClock();
  /** The key for everything but renting. It becomes the spare key once the first has been refused. */
  private key: string;

  constructor(
    readonly settings: Settings,
    readonly clock: Clock = systemClock,
    private readonly transport: Transport = httpTransport(settings.baseUrl),
  ) {
    this.key = settings.key;
  }

  get identity(): Identity {
    return { baseUrl: this.settings.baseUrl, keyFingerprint: fingerprint(this.key) };
  }

  /** The earliest that it can be now by Pendra's clock. */
  serverNow(): number {
    return this.serverClock.earliest(this.clock.now());
  }

  hasIdentity(other: Identity | undefined): boolean {
    return isDeepStrictEqual(other, this.identity);
  }

  /** Calls an endpoint, and retries passing faults. A request that rents is never sent twice. */
  async call<T>(endpoint: Endpoint<T>): Promise<T> {
    const began = this.clock.now();
    for (let failures = 1; ; failures++) {
      const result = await attempt(this.callOnce(endpoint));
      if (!(result instanceof PendraError)) return result;
      if (endpoint.rents || !isTransient(result)) throw result;

      const limited = hasStatus(result, 429);
      const waitMs = (limited ? (result.retryAfterMs ?? 0) : 0) + backoffMs(this.clock, failures);
      const spentMs = this.clock.now() + waitMs - began;
      if (limited ? spentMs > RATE_LIMITED_FOR_MS : failures >= MOST_ATTEMPTS || spentMs > RETRY_FOR_MS) {
        throw result;
      }
      await this.clock.sleep(waitMs);
    }
  }

  /** Calls an endpoint with no retry, for callers that have their own loop or can do without the answer. */
  async callOnce<T>(endpoint: Endpoint<T>, timeoutMs: number = TIMEOUT_MS): Promise<T> {
    if (!endpoint.gather) return readReply(endpoint, await this.send(endpoint, timeoutMs));
    const gathered = await endpoint.gather(async (query) => {
      const reply = await this.send({ ...endpoint, path: endpoint.path + query }, timeoutMs);
      return { json: readJson(endpoint, reply), header: (name) => header(reply, name) };
    });
    return endpoint.schema.parse(gathered);
  }

  /** Sends a request, and throws any refusal. */
  private async send(endpoint: Endpoint<unknown>, timeoutMs: number): Promise<HttpReply> {
    const { key: firstKey, spareKey } = this.settings;
    const key = endpoint.rents ? firstKey : this.key;
    let reply = await this.exchange(endpoint, key, timeoutMs);
    if (reply.status === 401 && !endpoint.rents && spareKey && key !== spareKey) {
      this.key = spareKey;
      reply = await this.exchange(endpoint, spareKey, timeoutMs);
    }
    if (reply.status < 200 || reply.status > 299) throw translateRefusal(endpoint, reply);
    return reply;
  }

  private async exchange(endpoint: Endpoint<unknown>, key: string, timeoutMs: number): Promise<HttpReply> {
    const { method, path } = endpoint;
    const body = endpoint.body && JSON.stringify(endpoint.body);
    const headers = {
      ...endpoint.headers,
      authorization: `Bearer ${key}`,
      accept: "application/json",
      "user-agent": "pulumi-pendra",
      ...(body && { "content-type": "application/json" }),
    };
    const sentAt = this.clock.now();
    const reply = await this.transport({ method, path, headers, body, timeoutMs }).catch((error: unknown) => {
      throw new NetworkError(
        `Couldn't ${endpoint.action}: ${messageOf(error)}. Check the network and PENDRA_BASE_URL.`,
        !(error instanceof NetworkError) || error.mayHaveArrived,
      );
    });
    this.serverClock.observe(header(reply, "date"), sentAt, this.clock.now());

    // Done here, before anything reads the reply, so that an echoed key reaches no output, state or message.
    // A key too short to be real would match ordinary words.
    const hide = (text: string): string => (key.length < 8 ? text : text.replaceAll(key, "[key]"));
    const requestId = header(reply, "x-request-id");
    return {
      status: reply.status,
      headers: { ...reply.headers, "x-request-id": requestId && hide(requestId) },
      body: hide(reply.body),
    };
  }
}

function readReply<T>(endpoint: Endpoint<T>, reply: HttpReply): T {
  const json = readJson(endpoint, reply);
  if (endpoint.infers && isObject(json) && json.error) throw translateLateFailure(endpoint, reply);
  const { data, error } = endpoint.schema.safeParse(json);
  if (!error) return data;
  const [issue] = error.issues;
  throw unreadable(
    endpoint,
    reply,
    `isn't as documented: ${issue?.path.join(".") || "body"}: ${issue?.message}`,
  );
}

function readJson(endpoint: Endpoint<unknown>, reply: HttpReply): unknown {
  try {
    const json: unknown = JSON.parse(reply.body);
    return endpoint.verbatim ? json : camelCaseKeys(json);
  } catch {
    throw unreadable(endpoint, reply, "isn't JSON");
  }
}

function unreadable({ action }: Endpoint<unknown>, reply: HttpReply, why: string): ReplyError {
  return new ReplyError(
    `Couldn't ${action}: the reply (${describeReply(reply)}) ${why}. ` +
      "Check PENDRA_BASE_URL, and run `npx pulumi-pendra doctor`.",
  );
}
