import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { onTestFinished } from "vitest";
import { replayJournal } from "./cloud-journal";
import { newSimulator, Stack } from "./stack";

// A stand-in for Pulumi Cloud, on loopback, for the real CLI. It is written from the CLI's client,
// pkg/backend/httpstate/client in Pulumi, and has never been compared with the real server, which is closed.
// It keeps secrets as they are, and accepts any token.

export const USER = "tester";
const EMPTY = { manifest: { time: "0001-01-01T00:00:00Z", magic: "", version: "" } };
/** Small, so that listing three stacks takes two pages. */
const STACKS_PER_PAGE = 2;

const seconds = () => Math.floor(Date.now() / 1000);

class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

class CloudStack {
  saved = EMPTY;
  /** Newest first. */
  history = [];
  /** The update that holds the lock. */
  running = undefined;
  activeUpdate = "";
  updates = new Map();

  constructor(fullName) {
    const [orgName, projectName, stackName] = fullName.split("/");
    this.names = { orgName, projectName, stackName };
  }

  /** The state, with what a running update has saved so far. */
  get deployment() {
    const { checkpoint, entries = [] } = this.running ?? {};
    return checkpoint ?? (entries.length > 0 ? replayJournal(this.saved, entries) : this.saved);
  }

  get summary() {
    const lastUpdate = this.running ? undefined : this.history[0]?.endTime;
    return { ...this.names, lastUpdate, resourceCount: this.saved.resources?.length };
  }

  get details() {
    const { kind, startTime } = this.running?.row ?? {};
    const currentOperation = kind && { kind, author: USER, started: startTime };
    return { ...this.names, activeUpdate: this.activeUpdate, version: this.history.length, currentOperation };
  }

  /** Registers an update, which takes no lock until it starts. */
  prepare(kind, { options, metadata }) {
    const id = randomUUID();
    const isPreview = kind === "preview" || options?.dryRun;
    this.updates.set(id, { id, isPreview, entries: [], row: { kind, environment: metadata?.environment } });
    return id;
  }

  start(id) {
    const update = this.updates.get(id);
    if (update.isPreview) return;
    if (this.running) throw new Refusal(409, "Conflict: Another update is currently in progress.");
    Object.assign(update.row, {
      result: "in-progress",
      startTime: seconds(),
      version: this.history.length + 1,
    });
    this.history.unshift(update.row);
    this.running = update;
    this.activeUpdate = id;
  }

  /** An update whose lease holds. One that was cancelled can save nothing more. */
  leased(id) {
    const update = this.updates.get(id);
    if (update.isPreview || update === this.running) return update;
    throw new Refusal(403, "The provided update token has expired.");
  }

  finish(result) {
    this.saved = this.deployment;
    Object.assign(this.running.row, { result, endTime: seconds() });
    this.running = undefined;
  }

  cancel(id) {
    if (this.running?.id !== id) throw new Refusal(409, "Conflict: The Update has already completed");
    this.finish("failed");
  }

  import(deployment) {
    const id = this.prepare("import", {});
    this.start(id);
    this.running.checkpoint = deployment;
    this.finish("succeeded");
    return id;
  }
}

const PROJECT = "/api/stacks/(?<project>[^/]+/[^/]+)";
const STACK = "/api/stacks/(?<name>[^/]+/[^/]+/[^/]+)";
const KIND = `${STACK}/(?<kind>update|preview|refresh|destroy)`;
const UPDATE = `${KIND}/(?<id>[^/]+)`;
const LEASE = { token: "lease" };

const ROUTES = Object.entries({
  "GET /api/user": () => ({ githubLogin: USER, organizations: [{ githubLogin: "acme" }] }),
  "GET /api/capabilities": () => ({
    capabilities: [{ capability: "deployment-schema-version", version: 1, configuration: { version: 4 } }],
  }),
  "GET /api/user/stacks": ({ cloud, query }) => {
    const allows = (filter, name) => !query.get(filter) || query.get(filter) === name;
    const all = [...cloud.stacks.values()].filter(
      ({ names }) => allows("organization", names.orgName) && allows("project", names.projectName),
    );
    const from = Number(query.get("continuationToken"));
    const to = from + STACKS_PER_PAGE;
    return {
      stacks: all.slice(from, to).map(({ summary }) => summary),
      continuationToken: to < all.length ? String(to) : undefined,
    };
  },

  [`HEAD ${PROJECT}`]: () => {},
  [`POST ${PROJECT}`]: ({ cloud, project, body }) => void cloud.addStack(`${project}/${body.stackName}`),
  [`GET ${STACK}`]: ({ stack }) => stack.details,
  [`DELETE ${STACK}`]: ({ cloud, name }) => void cloud.stacks.delete(name),
  [`GET ${STACK}/export`]: ({ stack }) => ({ version: 3, deployment: stack.deployment }),
  [`POST ${STACK}/import`]: ({ stack, body }) => ({ updateId: stack.import(body.deployment) }),
  [`GET ${STACK}/updates`]: ({ stack, query }) => ({
    updates: stack.history.slice(0, Number(query.get("pageSize") ?? Infinity)),
  }),
  [`GET ${STACK}/updates/latest`]: ({ stack }) => {
    if (stack.history.length === 0) throw new Refusal(404, "Not Found: No updates");
    return { info: stack.history[0] };
  },

  [`POST ${STACK}/encrypt`]: ({ body }) => ({ ciphertext: body.plaintext }),
  [`POST ${STACK}/decrypt`]: ({ body }) => ({ plaintext: body.ciphertext }),
  [`POST ${STACK}/batch-decrypt`]: ({ body }) => ({
    plaintexts: Object.fromEntries(body.ciphertexts.map((text) => [text, text])),
  }),

  [`POST ${KIND}`]: ({ stack, kind, body }) => ({ updateID: stack.prepare(kind, body) }),
  [`POST ${UPDATE}`]: ({ cloud, stack, id, body }) => {
    stack.start(id);
    return {
      ...LEASE,
      version: stack.history.length,
      journalVersion: cloud.journal ? body.journalVersion : 0,
    };
  },
  [`GET ${UPDATE}`]: () => ({ status: "succeeded", events: [] }),
  [`POST ${UPDATE}/renew_lease`]: ({ stack, id }) => stack.leased(id) && LEASE,
  [`PATCH ${UPDATE}/checkpoint`]: ({ stack, id, body }) => {
    stack.leased(id).checkpoint = body.deployment;
  },
  [`PATCH ${UPDATE}/journalentries`]: ({ stack, id, body }) => {
    stack.leased(id).entries.push(...body.entries);
  },
  [`POST ${UPDATE}/events/batch`]: ({ stack, id, body }) => {
    const summary = body.events.find(({ summaryEvent }) => summaryEvent)?.summaryEvent;
    if (summary) stack.leased(id).row.resourceChanges = summary.resourceChanges;
  },
  [`POST ${UPDATE}/complete`]: ({ stack, id, body }) => {
    if (!stack.leased(id).isPreview) stack.finish(body.status);
  },
  [`POST ${UPDATE}/cancel`]: ({ stack, id }) => stack.cancel(id),
}).map(([pattern, answer]) => ({ pattern: new RegExp(`^${pattern}$`), answer }));

class Cloud {
  /** By full name, as in `acme/test/dev`. */
  stacks = new Map();
  /** Each call so far, as `{ method, path, code }`. */
  calls = [];
  /** Sees each call first. It may delay it, or return a status to answer with instead. */
  intercept = () => undefined;
  server = createServer(
    (request, response) => void this.serve(request, response).catch(() => response.destroy()),
  );

  /** With `journal`, the CLI sends what each step changed. Without it, it sends the whole state each time. */
  constructor(journal) {
    this.journal = journal;
  }

  get env() {
    return {
      PULUMI_BACKEND_URL: `http://127.0.0.1:${this.server.address().port}`,
      PULUMI_ACCESS_TOKEN: "any",
    };
  }

  addStack(fullName) {
    this.stacks.set(fullName, new CloudStack(fullName));
    return this.stacks.get(fullName);
  }

  async serve(request, response) {
    const sent = await buffer(request);
    const text = request.headers["content-encoding"] === "gzip" && sent.length > 0 ? gunzipSync(sent) : sent;
    const { pathname: path, searchParams: query } = new URL(request.url, "http://127.0.0.1");
    const call = { method: request.method, path };
    this.calls.push(call);

    let reply;
    try {
      const code = await this.intercept(call);
      if (code) throw new Refusal(code, "An injected fault");
      reply = this.answer(call, query, text.length > 0 ? JSON.parse(text) : undefined) ?? {};
      call.code = 200;
    } catch (error) {
      call.code = error instanceof Refusal ? error.code : 500;
      reply = { code: call.code, message: error.message };
    }
    response.writeHead(call.code, { "content-type": "application/json" }).end(JSON.stringify(reply));
  }

  answer({ method, path }, query, body) {
    const line = `${method} ${path}`;
    const route = ROUTES.find(({ pattern }) => pattern.test(line));
    if (!route) throw new Refusal(404, "Not Found");
    const parts = { ...route.pattern.exec(line).groups };
    const stack = this.stacks.get(parts.name);
    if (parts.name && !stack) throw new Refusal(404, "Not Found: Stack not found");
    return route.answer({ cloud: this, stack, query, body, ...parts });
  }
}

export async function newCloud({ journal = true } = {}) {
  const cloud = new Cloud(journal);
  await once(cloud.server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => cloud.server.close().closeAllConnections());
  return cloud;
}

/** A project whose stack `dev` is kept by the stand-in. */
export class StackOnCloud extends Stack {
  constructor(simulator, cloud) {
    super(simulator);
    this.cloud = cloud;
    Object.assign(this.env, cloud.env);
  }

  deployment() {
    return this.cloud.stacks.get(`${USER}/test/dev`).deployment;
  }
}

export async function newCloudStack({ journal, ...options } = {}) {
  const [simulator, cloud] = await Promise.all([newSimulator(options), newCloud({ journal })]);
  const stack = new StackOnCloud(simulator, cloud).link();
  await stack.init();
  return { stack, simulator, cloud };
}

/** Intercepts the exports that are made during an update, but for the first of each, which is the engine's own. */
export function interceptProvidersExports(cloud, intercept) {
  const loaded = new Set();
  cloud.intercept = ({ path }) => {
    const { running } = cloud.stacks.get(`${USER}/test/dev`);
    if (!running || !path.endsWith("/export")) return undefined;
    return loaded.has(running) ? intercept() : void loaded.add(running);
  };
}
