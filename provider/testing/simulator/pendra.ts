import { computeRoutes } from "./compute-routes";
import { inferenceRoutes } from "./inference-routes";
import { Inference, Refusal } from "./route";
import { BusyWorld } from "./traffic";
import { usageRoutes } from "./usage-routes";
import { workerRoutes } from "./worker-routes";
import { DEFAULT_ORGANISATION, type Key, type Permission } from "./world";

export interface Request {
  method: string;
  /** From `/api/v1` on, with the query. */
  url: string;
  headers: Record<string, string | undefined>;
  body?: string;
}

export interface Reply {
  status: number;
  headers: Record<string, string>;
  body: string;
  breaks?: Fault["breaks"];
  /** For an inference request, which stays in flight until the reply has been delivered. */
  inference?: Inference;
}

/** A fault to put in place of the simulator's own answer. */
export interface Fault {
  /** The route, such as `"GET /compute/instances/{id}"`, or `"*"` for any. */
  on: string;
  /** How many requests it hits. The default is 1; `Infinity` lasts until `clearFaults`. */
  times?: number;
  /** Lets the request take effect first, as when a reply is lost. */
  afterEffect?: boolean;
  /** The default is 500. */
  status?: number;
  /** A string is sent as it is, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  /** Breaks the connection: resets it, never answers, or sends a body that never ends, slowly or fast. */
  breaks?: "reset" | "silence" | "trickle" | "flood";
}

/** A request that the simulator received. */
export interface Received {
  /** The route's name, or `"unknown"`. */
  route: string;
  url: string;
  key: string;
  body: unknown;
  /** The status of the answer. */
  status: number;
  at: number;
}

const ROUTES = Object.entries({
  gpu_rental: computeRoutes,
  "usage:read": usageRoutes,
  "workers:read": workerRoutes,
  inference: inferenceRoutes,
}).flatMap(([permission, routes]) =>
  Object.entries(routes).map(([name, answer]) => {
    const pattern = new RegExp(`^${name.replace(" ", " /api/v1").replace("{id}", "([^/]+)")}$`);
    return { name, answer, pattern, permission: permission as Permission | "inference" };
  }),
);
type Route = (typeof ROUTES)[number];
type Answer = { status: number; body: unknown; headers?: Record<string, string>; inference?: Inference };

/** Pendra's API with no network: keys, permissions, routes and injected faults. */
export class SimulatedPendra extends BusyWorld {
  readonly requests: Received[] = [];
  private faults: (Fault & { times: number })[] = [];

  /** Queues faults. Each request takes the first that matches it. */
  inject(...faults: Fault[]): void {
    const names = ROUTES.map(({ name }) => name);
    const wrong = faults.find(({ on }) => on !== "*" && !names.includes(on));
    if (wrong) throw new Error(`The simulator has no route "${wrong.on}". It has: ${names.join(", ")}.`);
    this.faults.push(...faults.map((fault) => ({ times: 1, ...fault })));
  }

  clearFaults(): void {
    this.faults = [];
  }

  /** The requests that one route has received. */
  received(route: string): Received[] {
    return this.requests.filter((request) => request.route === route);
  }

  answer(request: Request): Reply {
    this.catchUp();
    const { method, url, headers: sent } = request;
    const route = ROUTES.find(({ pattern }) => pattern.test(`${method} ${url.split("?")[0]}`));
    const key = sent.authorization?.replace(/^Bearer /, "") ?? "";
    const received = {
      route: route?.name ?? "unknown",
      url,
      key,
      body: undefined,
      status: 0,
      at: this.now(),
    };
    const requestId = `req-${this.requests.push(received)}`;
    const fault = this.faults.find(({ on, times }) => times > 0 && (on === "*" || on === route?.name));
    const own = this.perform(request, received, !fault || fault.afterEffect ? route : undefined, requestId);
    const { status, body, headers, inference } = fault ? this.strike(fault, own) : own;
    const date = new Date(this.now()).toUTCString();
    return {
      status: (received.status = status),
      headers: { "content-type": "application/json", date, "x-request-id": requestId, ...headers },
      body: typeof body === "string" ? body : JSON.stringify(body),
      breaks: fault?.breaks,
      inference,
    };
  }

  private strike(fault: Fault & { times: number }, replaced: Answer): Answer {
    replaced.inference?.finish();
    fault.times--;
    return {
      status: fault.status ?? 500,
      body: fault.body ?? { detail: "An injected fault" },
      headers: fault.headers,
    };
  }

  private perform(request: Request, received: Received, route: Route | undefined, requestId: string): Answer {
    try {
      received.body = request.body ? JSON.parse(request.body) : undefined;
      if (!route) throw new Refusal(404, "Not Found");
      const { key, url } = received;
      const [path, ...search] = url.split("?");
      const id = decodeURIComponent(route.pattern.exec(`${request.method} ${path}`)?.[1] ?? "");
      const caller = {
        key,
        organisation: this.authorise(key, route),
        pinnedWorkerId: request.headers["x-pendra-worker-id"],
      };
      const query = new URLSearchParams(search.join("?"));
      const body = route.answer({
        world: this,
        ...caller,
        id,
        query,
        body: { ...(received.body as object) },
        requestId,
      });
      if (body instanceof Inference)
        return { status: 200, body: body.parts.join(""), headers: body.headers, inference: body };
      return { status: route.name === "POST /compute/instances" ? 202 : 200, body };
    } catch (error) {
      const refusal =
        error instanceof Refusal ? error : new Refusal(400, `Malformed request: ${String(error)}`);
      return { status: refusal.status, body: refusal.body, headers: refusal.extra.headers };
    }
  }

  private authorise(secret: string, { name, permission }: Route): string {
    const key = Object.hasOwn(this.keys, secret) ? this.keys[secret] : this.acceptAnyKey && secret && {};
    if (!key) throw new Refusal(401, "Invalid API key");
    const { permissions, inference, role, organisation = DEFAULT_ORGANISATION }: Key = key;
    if ((permission === "inference" ? inference : permissions?.includes(permission)) === false)
      throw new Refusal(403, `This key lacks the ${permission} permission`, { type: "permission_denied" });
    if (role === "member" && /^(POST|DELETE) \/compute/.test(name))
      throw new Refusal(403, "Only an owner or operator may do this");
    return organisation;
  }
}
