import { setMaxListeners } from "node:events";
import { StateReader } from "../actions/state-reader";
import { Client } from "../api/client";
import type { Transport } from "../api/http/transport";
import { chooseKey, type Environment, fingerprint, readSettings } from "../api/settings";
import { type Clock, systemClock } from "../base/clock";
import { messageOf } from "../base/errors";
import { Connection } from "../core/connection";
import { RentQueue } from "../core/renting/queue";
import type { Backend } from "../engine/backend";
import type { Engine } from "../engine/connection";
import type { Peers } from "../engine/peers";
import { Channel, type Message } from "./channel";
import { Journal } from "./journal";
import { Log } from "./log";
import { Views } from "./views";

export interface RunOptions {
  engine: Engine;
  backend: Backend;
  peers: Peers<Message>;
  env: Environment;
  configKey?: string;
  /** Ends every queue and wait of the run. Its reason is a PendraError. */
  signal: AbortSignal;
  clock?: Clock;
  transport?: Transport;
}

/** What every part of a run may need. Each function picks from it what it uses. */
export class Context {
  readonly engine: Engine;
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly log: Log;
  readonly channel: Channel;
  readonly journal: Journal;
  readonly state: StateReader;
  readonly views: Views;
  readonly queue: RentQueue;
  /** Of the key that this provider has, if it has one. */
  readonly keyFingerprint: string | undefined;
  private connected?: Connection;

  constructor(private readonly options: RunOptions) {
    const { engine, signal, clock = systemClock, env } = options;
    const key = chooseKey(env, options.configKey);
    this.engine = engine;
    this.signal = signal;
    this.clock = clock;
    this.log = new Log(engine);
    this.channel = new Channel(options.peers, clock);
    this.journal = new Journal(this.channel);
    this.state = new StateReader(options.backend, clock);
    this.views = new Views(this.state, this.journal, this.log, env);
    this.queue = new RentQueue(clock);
    this.keyFingerprint = key && fingerprint(key);
    setMaxListeners(0, signal);
    signal.addEventListener("abort", () => this.queue.close(messageOf(signal.reason)));
  }

  /** Made on first use, since inputs can be checked with no key. */
  get connection(): Connection {
    const { env, configKey, transport } = this.options;
    return (this.connected ??= new Connection(
      new Client(readSettings(env, configKey), this.clock, transport),
      (placement) => this.log.secrets.learnPlacement(placement),
    ));
  }
}
