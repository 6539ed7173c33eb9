import { isDeepStrictEqual } from "node:util";
import { backoffMs, type Clock, MINUTE, SECOND, systemClock } from "../base/clock";
import { attempt, messageOf, orThrow } from "../base/errors";
import type { Endpoint } from "./endpoints";
import { hasStatus, isTransient, NetworkError, requestedPauseMs } from "./errors";
import { parseReply, readJson } from "./http/reply";
import { ServerClock } from "./http/server-clock";
import { type HttpReply, httpTransport, type JsonReply, type Transport } from "./http/transport";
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
  private key = this.settings.key;

  constructor(
    readonly settings: Settings,
    readonly clock: Clock = systemClock,
    private readonly transport: Transport = httpTransport(settings.baseUrl),
  ) {}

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
      if (endpoint.rents || !isTransient(result)) return orThrow(result);

      const waitMs = requestedPauseMs(result) + backoffMs(this.clock, failures);
      const spentMs = this.clock.now() + waitMs - began;
      const isSpent = failures >= MOST_ATTEMPTS || spentMs > RETRY_FOR_MS;
      if (hasStatus(result, 429) ? spentMs > RATE_LIMITED_FOR_MS : isSpent) throw result;
      await this.clock.sleep(waitMs);
    }
  }

  /** Undefined for a 404. Any other failure is thrown, so that it can't pass for an absence. */
  async callIfKnown<T>(endpoint: Endpoint<T>): Promise<T | undefined> {
    const result = await attempt(this.call(endpoint));
    return hasStatus(result, 404) ? undefined : orThrow(result);
  }

  /** Calls an endpoint with no retry, for callers that have their own loop or can do without the answer. */
  async callOnce<T>(endpoint: Endpoint<T>, timeoutMs: number = TIMEOUT_MS): Promise<T> {
    const read = async (query: string): Promise<JsonReply> => {
      const reply = await this.send({ ...endpoint, path: endpoint.path + query }, timeoutMs);
      return readJson(endpoint, reply);
    };
    return endpoint.gather ? endpoint.gather(read) : parseReply(endpoint, await read(""));
  }

  private async send(endpoint: Endpoint<unknown>, timeoutMs: number): Promise<HttpReply> {
    const { key: firstKey, spareKey } = this.settings;
    const key = endpoint.rents ? firstKey : this.key;
    const reply = await this.exchange(endpoint, key, timeoutMs);
    if (reply.status !== 401 || endpoint.rents || !spareKey || key === spareKey) return reply;
    this.key = spareKey;
    return this.exchange(endpoint, spareKey, timeoutMs);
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
    this.serverClock.observe(reply.headers.date, sentAt, this.clock.now());

    // Done here, before anything reads the reply, so that an echoed key reaches no output, state or message.
    // A key too short to be real would match ordinary words.
    const hide = (text = ""): string => (key.length < 8 ? text : text.replaceAll(key, "[key]"));
    const requestId = hide(reply.headers["x-request-id"]) || undefined;
    return { ...reply, requestId, body: hide(reply.body) };
  }
}
