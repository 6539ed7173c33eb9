import { setMaxListeners } from "node:events";
import { Client } from "../api/client";
import type { Transport } from "../api/http/transport";
import { chooseKey, type Environment, fingerprint, readSettings } from "../api/settings";
import { Activity } from "../base/activity";
import { type Clock, systemClock } from "../base/clock";
import { PendraError } from "../base/errors";
import type { Reporter } from "../base/reporter";
import { printable } from "../base/text";
import type { Declaration } from "../component/declaration";
import { Connection } from "../core/connection";
import { RentQueue } from "../core/renting/queue";
import { Poller } from "../core/serving/poller";
import type { Engine } from "../engine/connection";
import type { Backend } from "../engine/deployment";
import { type Peers, sharedPace } from "../engine/peers";
import type { OpenOrder } from "../state/entries";
import type { RentalState } from "../state/outputs";
import { Redactor } from "../state/secrets";
import { Entries } from "./journal";
import { PeerLooks } from "./channel";
import { Quotes } from "./rental/quotes";
import type { Drift } from "./rental/drift";
import { Rollouts } from "./stopping/rollout";
import { StackReader } from "../actions/state-reader";
import { Successors } from "./stopping/cover";
import { Waits } from "./wait/waits";

export interface RunOptions {
  engine: Engine;
  backend: Backend;
  peers: Peers;
  env: Environment;
  configKey?: string;
  /** Ends every queue and wait of the run. Its reason is a PendraError. */
  signal: AbortSignal;
  clock?: Clock;
  transport?: Transport;
}

/** A rental's entry as it will be once this run has applied the program's inputs. */
export type CurrentRental = RentalState & { id: string; drift?: Drift };

/** One Pulumi operation, as one provider process sees it. */
export class Run {
  readonly engine: Engine;
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly entries: Entries;
  readonly stack: StackReader;
  readonly peerLooks: PeerLooks;
  readonly waits = new Waits(this);
  readonly successors = new Successors(this);
  readonly rollouts = new Rollouts(this);
  readonly quotes = new Quotes();
  readonly secrets = new Redactor();
  /** By URN, for both kinds of entry. A refresh and a destroy declare nothing. */
  readonly declarations = new Map<string, Declaration>();
  /** By URN. A wait takes its settings from here, so that they aren't stored twice. */
  readonly rentals = new Map<string, CurrentRental>();
  /** The ids of the rentals that this process has stopped. */
  readonly stopped = new Set<string>();
  /** By URN, the POSTs that got no answer. */
  readonly unanswered = new Map<string, OpenOrder & { retries?: number }>();
  /** Until when the API counts as down, so that a large stack doesn't wait out the retries for each GPU. */
  outageUntil = -Infinity;
  readonly queue: RentQueue;
  readonly deletes: Activity;
  private readonly renting = new AbortController();
  private connected?: { connection: Connection; poller: Poller };
  private readonly said = new Set<string>();

  constructor(private readonly options: RunOptions) {
    this.engine = options.engine;
    this.signal = options.signal;
    this.clock = options.clock ?? systemClock;
    this.entries = new Entries(options.peers);
    this.peerLooks = new PeerLooks(this, options.peers);
    this.deletes = new Activity(this.clock);
    const pace = sharedPace(options.peers, () => this.connection.client.identity.keyFingerprint);
    this.queue = new RentQueue(this.clock, this.renting.signal, pace);
    this.stack = new StackReader(
      options.backend,
      this.clock.now(),
      (claim) => this.entries.all().some((gpu) => gpu.claim === claim),
      (error) =>
        this.warnOnce(
          "",
          "The stack's state couldn't be read, so this run can't see a rental that a killed run lost or another " +
            `entry that holds the same rental, and can't keep to maxSurge. ${error.message}`,
          "state",
        ),
    );
    setMaxListeners(0, this.signal, this.renting.signal);
    this.signal.addEventListener("abort", () => this.renting.abort(this.signal.reason));
  }

  /** Made on first use, since inputs can be checked with no key. */
  get connection(): Connection {
    return this.connect().connection;
  }

  get poller(): Poller {
    return this.connect().poller;
  }

  /** Fails every rental that hasn't been sent yet. Waits go on, since those GPUs bill in any case. */
  stopRenting(why: string): void {
    this.renting.abort(new PendraError(why));
  }

  /** Throws unless the provider has the key that the program saw, which is the one that the user meant. */
  requireProgramsKey({ keyFingerprint }: Declaration): void {
    const key = chooseKey(this.options.env, this.options.configKey);
    if (!keyFingerprint || (key && fingerprint(key) === keyFingerprint)) return;
    throw new PendraError(
      `The provider has ${key ? "another API key than" : "no API key, unlike"} the program, so nothing was rented. ` +
        "Pulumi before 3.139 doesn't pass pendra:apiKey to dynamic providers: upgrade it, or set the same key in " +
        "PENDRA_API_KEY. An inline program needs the same key in its own environment as in the workspace's envVars.",
    );
  }

  reporter(urn: string): Reporter {
    const at = (level: keyof Reporter) => (text: string) =>
      this.engine.log(level, urn, this.secrets.redact(printable(text)));
    return { progress: at("progress"), info: at("info"), warn: at("warn") };
  }

  /** True the first time that it is asked about a topic, for what would otherwise be said of every GPU. */
  isFirst(topic: string): boolean {
    return !this.said.has(topic) && Boolean(this.said.add(topic));
  }

  warnOnce(urn: string, text: string | undefined, topic: string | undefined = text): void {
    if (text && topic && this.isFirst(topic)) this.reporter(urn).warn(text);
  }

  private connect(): { connection: Connection; poller: Poller } {
    if (this.connected) return this.connected;
    const { env, configKey, transport } = this.options;
    const client = new Client(readSettings(env, configKey), this.clock, transport);
    const connection = new Connection(client, (placement) => this.secrets.learnPlacement(placement));
    return (this.connected = { connection, poller: new Poller(client) });
  }
}
