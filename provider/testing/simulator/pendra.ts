import { computeRoutes } from "./compute-routes";
import { inferenceRoutes } from "./inference-routes";
import { Inference, Refusal, type Route } from "./route";
import { BusyWorld } from "./traffic";
import { usageRoutes } from "./usage-routes";
import { workerRoutes } from "./worker-routes";
import { DEFAULT_ORGANISATION, type Key, type Permission } from "./world";

export interface Request {
  method: string;
  /** From `/api/v1` on, with the query. */
  url: string;
  authorization?: string;
  /** The `X-Pendra-Worker-Id` header. */
  pinnedWorkerId?: string;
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

const ROUTES = [...computeRoutes, ...usageRoutes, ...workerRoutes, ...inferenceRoutes].map((route) => ({
  route,
  pattern: new RegExp(`^${route.name.replace(" ", " /api/v1").replace("{id}", "([^/]+)")}$`),
}));

/** Pendra's API with no network: keys, permissions, routes and injected faults. */
export class SimulatedPendra extends BusyWorld {
  readonly requests: Received[] = [];
  private faults: (Fault & { times: number })[] = [];

  /** Queues faults. Each request takes the first that matches it. */
  inject(...faults: Fault[]): void {
    for (const fault of faults) {
      if (fault.on !== "*" && !ROUTES.some(({ route }) => route.name === fault.on)) {
        throw new Error(
          `The simulator has no route "${fault.on}". It has: ${ROUTES.map(({ route }) => route.name).join(", ")}.`,
        );
      }
      this.faults.push({ times: 1, ...fault });
    }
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
    const [path, ...search] = request.url.split("?");
    const line = `${request.method} ${path}`;
    const { route, pattern } = ROUTES.find(({ pattern }) => pattern.test(line)) ?? {};
    const key = request.authorization?.replace(/^Bearer /, "") ?? "";
    const received: Received = {
      route: route?.name ?? "unknown",
      url: request.url,
      key,
      body: undefined,
      status: 0,
      at: this.now(),
    };
    this.requests.push(received);

    const requestId = `req-${this.requests.length}`;
    const fault = this.faults.find(({ on, times }) => times > 0 && (on === "*" || on === route?.name));
    let reply: { status: number; body: unknown; headers?: Record<string, string> } = {
      status: 500,
      body: {},
    };
    try {
      received.body = request.body ? JSON.parse(request.body) : undefined;
      if (!fault || fault.afterEffect) {
        if (!route) throw new Refusal(404, "Not Found");
        const organisation = this.authorise(key, route);
        const id = decodeURIComponent(pattern?.exec(line)?.[1] ?? "");
        const query = new URLSearchParams(search.join("?"));
        reply = {
          status: route.status ?? 200,
          body: route.answer({
            world: this,
            key,
            organisation,
            id,
            query,
            body: received.body,
            pinnedWorkerId: request.pinnedWorkerId,
            requestId,
          }),
        };
      }
    } catch (error) {
      const refusal =
        error instanceof Refusal ? error : new Refusal(400, `Malformed request: ${String(error)}`);
      reply = { status: refusal.status, body: refusal.body, headers: refusal.extra.headers };
    }
    const inference = reply.body instanceof Inference ? reply.body : undefined;
    if (inference) reply = { ...reply, body: inference.parts.join(""), headers: inference.headers };
    if (fault) {
      inference?.finish();
      fault.times--;
      reply = {
        status: fault.status ?? 500,
        body: fault.body ?? { detail: "An injected fault" },
        headers: fault.headers,
      };
    }

    received.status = reply.status;
    return {
      status: reply.status,
      headers: {
        "content-type": "application/json",
        date: new Date(this.now()).toUTCString(),
        "x-request-id": requestId,
        ...reply.headers,
      },
      body: typeof reply.body === "string" ? reply.body : JSON.stringify(reply.body),
      breaks: fault?.breaks,
      inference: fault ? undefined : inference,
    };
  }

  private authorise(secret: string, { permission, privileged }: Route): string {
    const key = Object.hasOwn(this.keys, secret)
      ? this.keys[secret]
      : this.acceptAnyKey && secret
        ? {}
        : undefined;
    if (!key) throw new Refusal(401, "Invalid API key");
    if (permission && !isPermitted(key, permission)) {
      throw new Refusal(403, `This key lacks the ${permission} permission`, { type: "permission_denied" });
    }
    if (privileged && key.role === "member") throw new Refusal(403, "Only an owner or operator may do this");
    return key.organisation ?? DEFAULT_ORGANISATION;
  }
}

function isPermitted(key: Key, permission: Permission | "inference"): boolean {
  return permission === "inference"
    ? key.inference !== false
    : (key.permissions?.includes(permission) ?? true);
}
