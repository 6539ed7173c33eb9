import { setMaxListeners } from "node:events";
import { StateReader } from "../actions/state-reader";
import type { Transport } from "../api/http/transport";
import { chooseKey, type Environment, readSettings } from "../api/settings";
import { Activity } from "../base/async";
import { type Clock, systemClock } from "../base/clock";
import { messageOf } from "../base/errors";
import { Connection } from "../core/connection";
import { RentQueue } from "../core/renting/queue";
import type { Ready, WaitRequest } from "../core/serving/wait";
import type { Backend } from "../engine/backend";
import type { Engine } from "../engine/connection";
import type { Outcomes } from "../engine/outcomes";
import type { Peers } from "../engine/peers";
import { engineGone } from "../engine/shutdown";
import { Channel, type Message } from "./channel";
import { Journal } from "./journal";
import { Log } from "./log";
import { Quotes } from "./rental/quotes";
import { Views } from "./views";

export interface RunOptions {
  engine: Omit<Engine, "flush">;
  backend: Backend;
  peers: Peers<Message>;
  outcomes?: Outcomes;
  env: Environment;
  configKey?: string;
  /** Ends every queue and wait of the run. Its reason is a PendraError. */
  signal: AbortSignal;
  clock?: Clock;
  transport?: Transport;
}

/** A wait that has begun. */
export interface Watched {
  request: WaitRequest;
  ready: Promise<Ready>;
  /** The URN of the row that shows the boot's progress. */
  row: string;
  lastProgress?: string;
}

/** One Pulumi operation, as one provider process sees it. Each function picks from it what it uses. */
export class Run {
  readonly engine = this.options.engine;
  readonly outcomes = this.options.outcomes;
  readonly signal = this.options.signal;
  readonly clock = this.options.clock ?? systemClock;
  readonly key = chooseKey(this.options.env, this.options.configKey);
  readonly log = new Log(this.engine);
  readonly channel = new Channel(this.options.peers, this.clock);
  readonly journal = new Journal(this.channel);
  readonly state = new StateReader(this.options.backend, this.clock);
  readonly views = new Views(this.state, this.journal, this.log, this.options.env);
  readonly queue = new RentQueue(async () => {
    if (!(await this.engine.isAlive())) throw engineGone();
  });
  /** By the rental's id. */
  readonly waits = new Map<string, Watched>();
  readonly quotes = new Quotes();
  readonly deletes = new Activity();
  private connected?: Connection;

  constructor(private readonly options: RunOptions) {
    setMaxListeners(0, this.signal);
    this.signal.addEventListener("abort", () => this.queue.close(messageOf(this.signal.reason)));
  }

  /** Made on first use, since inputs can be checked with no key. */
  get connection(): Connection {
    const { env, configKey, transport } = this.options;
    this.connected ??= new Connection(readSettings(env, configKey), this.clock, transport);
    this.connected.onPlacement ??= (placement) => this.log.secrets.learnPlacement(placement);
    return this.connected;
  }
}
