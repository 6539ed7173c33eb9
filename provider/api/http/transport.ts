import type * as Undici from "undici";
import { SECOND } from "../../base/clock";
import { mapFields } from "../../base/collections";
import { NetworkError } from "../errors";
import { type Proxy, readProxy } from "./proxy";

export interface HttpRequest {
  method: "GET" | "POST" | "DELETE";
  /** From the base URL on, with the query. */
  path: string;
  headers: Record<string, string>;
  body?: string;
  /** For the whole exchange, from connecting to the last byte. */
  timeoutMs: number;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string | undefined>;
  body: string;
  /** Its `X-Request-Id`, once the client has made that safe to show. */
  requestId?: string;
}

export type JsonReply = HttpReply & { json: unknown };

/** Sends one request, once. Rejects with a NetworkError when no whole reply arrives. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

const LARGEST_REPLY_MIB = 32;

/** Keep-alive HTTP that follows no redirects. */
export function httpTransport(baseUrl: string): Transport {
  const { origin, pathname, protocol } = new URL(baseUrl);
  // Plain http is loopback, where a proxy would carry the key off the machine unencrypted.
  const proxy = protocol === "https:" ? readProxy(process.env) : undefined;
  const agent = createAgent(proxy);
  const route = proxy ? `${origin}, with HTTPS_PROXY set` : origin;

  return ({ method, path, headers, body, timeoutMs }) =>
    new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let head: Omit<HttpReply, "body">;
      let started: Undici.Dispatcher.DispatchController | undefined;
      let failure: NetworkError | undefined;

      const fail = (reason: string): void => {
        if (failure) return;
        clearTimeout(timer);
        failure = new NetworkError(`${reason} (${route})`, started !== undefined);
        reject(failure);
        started?.abort(failure);
      };
      const timer = setTimeout(() => fail(`no whole reply within ${timeoutMs / SECOND} s`), timeoutMs);

      // undici's low-level form is the one that tells whether a request was ever written.
      agent.dispatch(
        { origin, path: pathname + path, method, headers, body },
        {
          onRequestStart(controller) {
            started = controller;
            // A connection that opens after the timeout must not send what we reported as unsent.
            if (failure) controller.abort(failure);
          },
          onResponseStart(_, status, headers) {
            head = { status, headers: mapFields(headers, (value) => [value].flat()[0]) };
          },
          onResponseData: (_, chunk) => chunks.push(chunk),
          onResponseEnd() {
            clearTimeout(timer);
            resolve({ ...head, body: new TextDecoder().decode(Buffer.concat(chunks)) });
          },
          onResponseError(_, { code, message }: NodeJS.ErrnoException) {
            const isTooLarge = code === "UND_ERR_RES_EXCEEDED_MAX_SIZE";
            fail(isTooLarge ? `the reply is over ${LARGEST_REPLY_MIB} MiB` : message || `${code}`);
          },
        },
      );
    });
}

/* eslint-disable @typescript-eslint/no-require-imports -- which part is loaded depends on the environment */
function createAgent(proxy: Proxy | undefined): Undici.Dispatcher {
  const options = { maxResponseSize: LARGEST_REPLY_MIB * 2 ** 20, keepAliveTimeout: 15 * SECOND };
  if (proxy) {
    // Every setting is given, or undici would read the variables itself, and more strictly.
    const routes = { httpsProxy: proxy.url, httpProxy: "", noProxy: proxy.noProxy };
    return new (require("undici") as typeof Undici).EnvHttpProxyAgent({ ...options, ...routes });
  }
  // On its own, the agent loads in a quarter of the time of all undici, and every preview pays for that.
  return new (require("undici/lib/dispatcher/agent") as typeof Undici.Agent)(options);
}
