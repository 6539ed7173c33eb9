import { inspect } from "node:util";
import { PendraError } from "../base/errors";
import type { EntryKind } from "../component/names";
import { connectToEngine } from "../engine/connection";
import { locateEngine } from "../engine/location";
import { outcomesOf } from "../engine/outcomes";
import { filePeers } from "../engine/peers";
import { Shutdown } from "../engine/shutdown";
import type { Message } from "./channel";
import type { Operations } from "./requests";

/**
 * A provider's process, in either front end. It has one run, which starts at the engine's first call for an entry.
 * Pulumi also starts the plugin only to read its schema, so the lifecycle, zod and undici are loaded no sooner.
 */
export class ProviderProcess {
  /** The API key in the provider's config. The run keeps the one that is here when it starts. */
  configKey?: string;
  readonly engine = connectToEngine(this.engineAddress);
  readonly outcomes = outcomesOf(this.engineAddress);
  private readonly shutdown = new Shutdown(this.engine);
  private started?: Promise<(kind: EntryKind) => Promise<Operations>>;

  constructor(private readonly engineAddress: string) {
    // Node.js would end the process, and with it any rent request whose answer the engine has yet to record.
    process.on("unhandledRejection", (error) =>
      this.engine.log("warn", "", `The provider's process had an unexpected error: ${inspect(error)}`),
    );
  }

  /** Answers one of the engine's calls. The process outlives it, and what it logs is delivered before its reply. */
  answer<T>(kind: EntryKind, method: keyof Operations, work: (of: Operations) => Promise<T>): Promise<T> {
    const call = async (): Promise<T> => {
      const operationsOf = await (this.started ??= this.start());
      return work(await operationsOf(kind)).finally(() => this.engine.flush());
    };
    return this.shutdown.during(call, { rents: kind === "rental" && method === "create" });
  }

  /** Ends the run's queues and waits. */
  cancel(): void {
    this.shutdown.abort(new PendraError("The command was cancelled."));
  }

  private async start(): Promise<(kind: EntryKind) => Promise<Operations>> {
    const { engine, configKey, engineAddress, shutdown, outcomes } = this;
    const { backendThrough } = await import("../engine/backend");
    const { operationsOf } = await import("./operations");
    const { Run } = await import("./run");
    const [backend, peers] = [backendThrough(locateEngine()), filePeers<Message>(engineAddress)];
    const run = new Run({
      engine,
      backend,
      peers,
      outcomes,
      env: process.env,
      configKey,
      signal: shutdown.signal,
    });
    return async (kind) => operationsOf(run, kind === "size" ? (await import("./size")).fleetSize : kind);
  }
}
