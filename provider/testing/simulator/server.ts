import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Received, type Reply, type Request, SimulatedPendra } from "./pendra";
import type { Inference } from "./route";
import type { WorldOptions } from "./world";

export interface SimulatorOptions extends WorldOptions {
  /** By default, any free port. */
  port?: number;
  /** The round trip to add to every request. */
  latencyMs?: number;
  /** How long an inference request stays in flight, in real milliseconds. By default it is answered at once. */
  inferenceMs?: number;
}

/** The simulated Pendra behind a real HTTP server on loopback. */
export class Simulator extends SimulatedPendra {
  latencyMs = this.options.latencyMs ?? 0;
  inferenceMs = this.options.inferenceMs ?? 0;
  /** Called after each request has taken effect, and before it is answered. */
  onRequest?: (request: Received) => void;
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    this.serve(request, response).catch(() => response.destroy());
  });

  constructor(private readonly options: SimulatorOptions) {
    super(options);
  }

  async listen(): Promise<this> {
    await once(this.server.listen(this.options.port ?? 0, "127.0.0.1"), "listening");
    return this;
  }

  get baseUrl(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/api/v1`;
  }

  /** The environment variables that point the provider, and the command, at this simulator. */
  get env(): { PENDRA_BASE_URL: string; PENDRA_API_KEY: string; PENDRA_RENT_INTERVAL_SECONDS: string } {
    return {
      PENDRA_BASE_URL: this.baseUrl,
      PENDRA_API_KEY: Object.keys(this.keys)[0] ?? "",
      PENDRA_RENT_INTERVAL_SECONDS: `${this.rentIntervalSeconds}`,
    };
  }

  async close(): Promise<void> {
    this.server.close().closeAllConnections();
    await once(this.server, "close");
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    if (this.latencyMs > 0) await sleep(this.latencyMs / 2);
    const { method = "", url = "", headers } = request;
    const reply = this.answer({ method, url, headers: headers as Request["headers"], body });
    this.onRequest?.(this.requests.at(-1) as Received);
    if (this.latencyMs > 0) await sleep(this.latencyMs / 2);
    if (!reply.inference) return deliver(reply, response);
    response.writeHead(reply.status, reply.headers);
    await generate(reply.inference, this.inferenceMs, response);
  }
}

/** Starts a simulator of Pendra's API on loopback. Close it when you are done. */
export function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  return new Simulator(options).listen();
}

/** Sends an answer piece by piece. A client that hangs up cancels its request at once, as at Pendra. */
async function generate(
  { parts, finish }: Inference,
  takesMs: number,
  response: ServerResponse,
): Promise<void> {
  response.once("close", () => finish("cancelled"));
  for (const part of parts) {
    if (takesMs > 0) await sleep(takesMs / parts.length, undefined, { ref: false });
    if (response.destroyed) return finish("cancelled");
    // A client may read the usage log as soon as it has the last piece.
    if (part === parts.at(-1)) finish();
    response.write(part);
  }
  response.end();
}

async function deliver({ status, headers, body, breaks }: Reply, response: ServerResponse): Promise<void> {
  if (breaks === "silence") return;
  if (breaks === "reset") return void response.socket?.resetAndDestroy();
  response.writeHead(status, headers);
  if (!breaks) return void response.end(body);

  const filler = " ".repeat(breaks === "flood" ? 2 ** 20 : 1);
  while (!response.destroyed) {
    if (await new Promise((failed) => response.write(filler, failed))) return;
    if (breaks === "trickle") await sleep(50);
  }
}
