import { PendraError } from "../../../provider/base/errors";
import { kindOf } from "../../../provider/component/names";
import { operationsOf } from "../../../provider/lifecycle/operations";
import { Run } from "../../../provider/lifecycle/run";
import { fleetSize } from "../../../provider/lifecycle/size";
import { SIMULATOR_KEY } from "../../../provider/testing/simulator/world";

// A fresh one each time: a shared promise would keep every sequence in memory.
export const never = () => new Promise(() => {});
const NOTICES_DEATH_MS = 500;
const HEARS_PEERS_WITHIN_MS = 250;

/** The provider processes of one command, one for each Pulumi provider. Each starts at its first call. */
export class Providers {
  /** When the engine ended or was killed. */
  engineEndedAt;
  /** What the user was told, beyond progress. */
  said = [];
  private processes = new Map();
  private messages = [];

  /** `stateIsDown` says whether a read of the state fails now. With `isDeaf`, the processes can't talk. */
  constructor(
    private world,
    private stack,
    private how,
  ) {}

  /** Makes one of the engine's calls. Once the engine is dead, the answer never comes. */
  async call({ type, provider }, method, request) {
    if (this.engineEndedAt) await never();
    if (!this.processes.has(provider)) this.processes.set(provider, this.start());
    const process = this.processes.get(provider);
    process.calls++;
    try {
      const kind = kindOf(type);
      return await operationsOf(process.run, kind === "size" ? fleetSize : kind)[method](request);
    } catch (error) {
      if (!(error instanceof PendraError)) this.world.judge.object(`${method} threw ${error.stack}`);
      this.say("error", request.urn ?? request.id, error.message);
      throw error;
    } finally {
      if (--process.calls === 0 && process.controller.signal.aborted) process.isAlive = false;
      if (this.engineEndedAt) await never();
    }
  }

  /** A killed CLI leaves its providers running until they notice. Any other end takes them along. */
  end({ outliveEngine }) {
    const { clock } = this.world;
    this.engineEndedAt = clock.now();
    for (const process of this.processes.values()) {
      process.isAlive = outliveEngine;
      if (!outliveEngine) continue;
      void clock.sleep(NOTICES_DEATH_MS).then(() => {
        process.controller.abort(new PendraError("The engine has gone."));
        if (process.calls === 0) process.isAlive = false;
      });
    }
  }

  say(level, about, text) {
    if (level === "progress") return;
    this.said.push(text);
    this.world.trace?.(`  ${level} ${about.split("::").at(-1)}: ${text}`);
  }

  private start() {
    const { world } = this;
    const process = { isAlive: true, calls: 0, controller: new AbortController() };
    const clock = {
      now: world.clock.now,
      random: world.clock.random,
      sleep: (ms) =>
        new Promise((wake) => process.isAlive && world.clock.after(ms, () => process.isAlive && wake())),
    };
    process.run = new Run({
      env: { PENDRA_API_KEY: SIMULATOR_KEY },
      engine: {
        log: (...message) => this.say(...message),
        flush: async () => {},
        isAlive: async () => !this.engineEndedAt,
      },
      backend: this.stack.backend(clock, this.how.stateIsDown),
      peers: this.peersOf(process, clock),
      signal: process.controller.signal,
      clock,
      transport: world.transport(process, this),
    });
    return process;
  }

  private peersOf(process, clock) {
    let read = 0;
    const listeners = [];
    process.notify = () => {
      process.hearing ??= clock.sleep(clock.random() * HEARS_PEERS_WITHIN_MS).then(() => {
        process.hearing = undefined;
        for (const listener of listeners) listener();
      });
    };
    return {
      publish: (message) => {
        if (this.how.isDeaf || !process.isAlive) return;
        this.messages.push({ from: process, json: JSON.stringify(message) });
        for (const other of this.processes.values()) if (other !== process) other.notify();
      },
      receive: () => {
        const news = this.messages.slice(read).filter(({ from }) => from !== process);
        read = this.messages.length;
        return news.map(({ json }) => JSON.parse(json));
      },
      watch: (listener) => {
        listeners.push(listener);
        if (this.messages.length > 0) process.notify();
      },
    };
  }
}
