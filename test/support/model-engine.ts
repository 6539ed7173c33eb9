import { Client } from "../../provider/api/client";
import { PendraError } from "../../provider/api/errors";
import { operations } from "../../provider/lifecycle/operations";
import { Run } from "../../provider/lifecycle/run";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { urn } from "./virtual";

// A fresh one each time: a shared promise would keep every sequence in memory.
const never = () => new Promise(() => {});

/**
 * A model of what Pulumi's engine does with the two entries: it records a create when it returns, marks what
 * that replaces, deletes at the end, and records nothing once it is dead.
 */
export class ModelEngine {
  /** Entries of `{ kind, name, id, inputs, outs, doomed }`. */
  state = [];
  errors = [];
  /** Errors that aren't expected failures. */
  bugs = [];

  constructor(clock, transportFor, onReady) {
    Object.assign(this, { clock, transportFor, onReady });
  }

  /** Runs one command in a new provider process, until it ends or `crash` strikes. True if it passed. */
  async command(perform, crash) {
    const { clock } = this;
    const life = { engine: true, provider: true, creating: new Set(), rented: new Map() };
    const whileAlive = (work) => (life.provider ? work().finally(() => life.provider || never()) : never());
    const processClock = {
      now: clock.now,
      random: clock.random,
      sleep: (ms) => whileAlive(() => clock.sleep(ms)),
    };
    const transport = clock.delayed(this.transportFor(life), 50);
    const run = new Run({
      env: { PENDRA_API_KEY: SIMULATOR_KEY },
      engine: { log() {}, flush: async () => {}, isAlive: async () => life.engine },
      connect: (settings) =>
        new Client(settings, processClock, (request) => whileAlive(() => transport(request))),
    });

    const call = async (kind, method, ...args) => {
      try {
        return await operations[kind][method](run, ...args);
      } catch (error) {
        if (!(error instanceof PendraError)) this.bugs.push(error);
        if (life.engine) this.errors.push(error.message);
        throw error;
      } finally {
        if (!life.engine) await never();
      }
    };

    const finished = perform(call, life).then((passed) => ({ passed, crashed: false }));
    const crashed = crash
      ? clock.sleep(crash.afterMs).then(() => ({ passed: false, crashed: true }))
      : never();
    const result = await clock.run(Promise.race([finished, crashed]));
    // A killed CLI leaves its provider running; an engine that ends by itself takes it along.
    life.engine = false;
    life.provider = result.crashed && crash.cliOnly;
    // What a create in flight has rented is the one documented hole.
    const inFlight = [...life.creating].flatMap((name) => life.rented.get(name) ?? []);
    return { ...result, inFlight, life };
  }

  current(kind, name) {
    return this.state.find((entry) => entry.kind === kind && entry.name === name && !entry.doomed);
  }

  up(program, { continueOnError, crash }) {
    return this.command(async (call, life) => {
      const failed = new Set();
      const waits = [];
      for (const [name, args] of Object.entries(program)) {
        if (failed.size > 0 && !continueOnError) break;
        const fail = () => void failed.add(name);
        const pendra = { resourceUrn: urn(name) };
        life.creating.add(name);
        const rental = await this.register(call, "RentedGpu", name, { ...args, pendra }).catch(fail);
        life.creating.delete(name);
        if (!rental) continue;
        const inputs = { ...rental.outs, rentalId: rental.id, pendra: { resourceUrn: `${urn(name)}-wait` } };
        waits.push(this.register(call, "Readiness", name, inputs).catch(fail));
      }
      await Promise.all(waits);
      if (failed.size > 0 && !continueOnError) return false;
      return (
        (await this.deleteAll(call, ({ name, doomed }) => doomed || !(name in program))) && failed.size === 0
      );
    }, crash);
  }

  destroy(crash) {
    return this.command((call) => this.deleteAll(call, () => true), crash);
  }

  refresh(crash) {
    return this.command(async (call) => {
      const reads = this.state.map(async (entry) => {
        const { id, props } = await call(entry.kind, "read", entry.id, entry.outs);
        if (id) entry.outs = props;
        else this.state = this.state.filter((other) => other !== entry);
      });
      return (await Promise.allSettled(reads)).every(({ status }) => status === "fulfilled");
    }, crash);
  }

  async register(call, kind, name, inputs) {
    const check = async (olds) => {
      if ((await call(kind, "check", olds, inputs)).failures?.length) throw new Error("check failed");
    };
    const old = this.current(kind, name);
    await check(old?.inputs ?? {});
    if (old) {
      const { changes, replaces = [] } = await call(kind, "diff", old.id, old.outs, inputs);
      if (replaces.length === 0) {
        if (changes) old.outs = (await call(kind, "update", old.id, old.outs, inputs)).outs;
        return Object.assign(old, { inputs });
      }
      await check({});
    }
    const entry = { kind, name, inputs, ...(await call(kind, "create", inputs)) };
    if (old) old.doomed = true;
    this.state.push(entry);
    if (kind === "Readiness") this.onReady(entry.id);
    return entry;
  }

  async deleteAll(call, isDoomed) {
    for (const kind of ["Readiness", "RentedGpu"]) {
      const deletes = this.state
        .filter((entry) => entry.kind === kind && isDoomed(entry))
        .map(async (entry) => {
          await call(kind, "delete", entry.id, entry.outs);
          this.state = this.state.filter((other) => other !== entry);
        });
      if ((await Promise.allSettled(deletes)).some(({ status }) => status === "rejected")) return false;
    }
    return true;
  }
}
