import { PendraError } from "../../../provider/base/errors";
import { READINESS_TYPE, RENTAL_TYPE } from "../../../provider/component/names";
import { NO_PEERS } from "../../../provider/engine/peers";
import { operationsOf, PartialCreateError } from "../../../provider/lifecycle/operations";
import { Run } from "../../../provider/lifecycle/run";
import { SIMULATOR_KEY } from "../../../provider/testing/simulator/world";
import { urn } from "../virtual";

// A fresh one each time: a shared promise would keep every sequence in memory.
const never = () => new Promise(() => {});
const KINDS = { [RENTAL_TYPE]: "rental", [READINESS_TYPE]: "wait" };
const NOTICES_DEATH_MS = 500;

/**
 * A model of what Pulumi's engine does with the two entries. It saves a create as pending before it calls it,
 * marks what a create replaces, deletes at the end, and records nothing once it is dead.
 *
 * A program is a list of `{ name, args, service, alias?, deleteBeforeReplace?, rollout? }`. `service` is the
 * test's own name for what a GPU is for, which outlives a rename.
 */
export class ModelEngine {
  resources = [];
  pendingCreates = [];
  history = [];
  /** Errors that aren't expected failures. */
  bugs = [];
  lastError;

  constructor(clock, hooks) {
    Object.assign(this, { clock, hooks });
  }

  get deployment() {
    return {
      resources: this.resources.map((entry) => ({ ...entry })),
      pendingCreates: [...this.pendingCreates],
    };
  }

  current(type, name) {
    return this.resources.find((entry) => entry.urn === urn(name, type) && !entry.delete);
  }

  /** Runs one command in a new provider process, until it ends or `crash` strikes. */
  async command(kind, perform, crash) {
    const { clock } = this;
    const life = { engine: true, provider: true, calls: 0, steps: 1, startedAt: clock.now() };
    const whileAlive = (work) => (life.provider ? work().finally(() => life.provider || never()) : never());
    const transport = clock.delayed(this.hooks.transportFor(life), 50);
    const controller = new AbortController();
    const run = new Run({
      env: { PENDRA_API_KEY: SIMULATOR_KEY },
      engine: { log() {}, flush: async () => {}, isAlive: async () => life.engine },
      backend: { exportStack: async () => this.deployment, history: async () => this.history },
      peers: NO_PEERS,
      signal: controller.signal,
      clock: { now: clock.now, random: clock.random, sleep: (ms) => whileAlive(() => clock.sleep(ms)) },
      transport: (request) => whileAlive(() => transport(request)),
    });

    const call = async (type, method, request) => {
      life.calls++;
      try {
        return await operationsOf(run, KINDS[type])[method](request);
      } catch (error) {
        if (!(error instanceof PendraError)) this.bugs.push(error);
        this.lastError = error;
        throw error;
      } finally {
        if (--life.calls === 0 && controller.signal.aborted) life.provider = false;
        if (!life.engine) await never();
      }
    };

    const finished = perform(call, life).then((passed) => ({ passed, crashed: false }));
    const crashed = crash
      ? this.hooks.momentOf(crash).then(() => ({ passed: false, crashed: true }))
      : never();
    const result = await clock.run(Promise.race([finished, crashed]));
    // A killed CLI leaves its provider running until that notices. An engine that ends by itself takes it along.
    Object.assign(life, { engine: false, endedAt: clock.now(), provider: result.crashed && crash.cliOnly });
    void clock.sleep(NOTICES_DEATH_MS).then(() => {
      controller.abort(new PendraError("The engine has gone."));
      if (life.calls === 0) life.provider = false;
    });
    if (!result.crashed) {
      const startTime = new Date(Math.floor(life.startedAt / 1000) * 1000).toISOString();
      this.history.push({
        kind,
        startTime,
        result: result.passed ? "succeeded" : "failed",
        resourceChanges: { same: life.steps },
      });
    }
    return result;
  }

  /** `skipped` names a GPU whose dependency fails, `replaced` one given to `--replace`, and `retries` is an onError hook's. */
  up(program, { continueOnError, crash, skipped, replaced, retries = 0 } = {}) {
    const perform = async (call, life) => {
      const wanted = new Set();
      const waits = [];
      let hasFailed = false;
      let isCancelled = false;
      const fail = (error) => {
        hasFailed = true;
        isCancelled ||= !continueOnError || error.cancels;
      };

      for (const [index, gpu] of program.entries()) {
        if (isCancelled) break;
        const { name, alias, deleteBeforeReplace, rollout } = gpu;
        for (const type of Object.keys(KINDS)) wanted.add(urn(name, type)).add(alias && urn(alias, type));
        const declaration = {
          stack: "dev",
          isUpdate: true,
          isLast: index === program.length - 1,
          laterAdoptions: program.slice(index + 1).flatMap(({ args }) => args.adoptId ?? []),
          options: { deleteBeforeReplace },
          fleet: rollout,
        };
        const how = { declaration, retries, isSkipped: name === skipped, isReplaced: name === replaced };
        life.steps += 2;
        const rental = await this.register(call, RENTAL_TYPE, gpu, gpu.args, how).catch(fail);
        if (!rental) continue;
        const declared = { declaration: { stack: "dev", isUpdate: true } };
        waits.push(this.register(call, READINESS_TYPE, gpu, { rentalId: rental.id }, declared).catch(fail));
      }
      await Promise.all(waits);
      if (isCancelled) return false;
      return (
        (await this.deleteAll(call, life, (entry) => entry.delete || !wanted.has(entry.urn))) && !hasFailed
      );
    };
    return this.command("update", perform, crash);
  }

  destroy(crash) {
    return this.command("destroy", (call, life) => this.deleteAll(call, life, () => true), crash);
  }

  refresh(crash) {
    const perform = async (call) => {
      const reads = this.resources
        .filter((entry) => !entry.pendingReplacement)
        .map(async (entry) => {
          const fresh = await call(entry.type, "read", { id: entry.id, outputs: entry.outputs });
          if (fresh) return void Object.assign(entry, fresh);
          this.resources = this.resources.filter((other) => other !== entry);
          for (const wait of this.resources) wait.hasDependency &&= this.rentalsOf(wait).length > 0;
        });
      return (await Promise.allSettled(reads)).every(({ status }) => status === "fulfilled");
    };
    return this.command("refresh", perform, crash);
  }

  async register(call, type, gpu, news, { declaration, retries = 0, isSkipped, isReplaced }) {
    const own = urn(gpu.name, type);
    // A failure before the step cancels the deployment, even with --continue-on-error.
    const cancel = (error) => Promise.reject(Object.assign(error, { cancels: true }));
    const check = async (olds) => {
      const { inputs, failures } = await call(type, "check", { urn: own, olds, news, declaration }).catch(
        cancel,
      );
      return failures.length > 0 ? cancel((this.lastError = new Error(failures[0].reason))) : inputs;
    };

    const old = this.current(type, gpu.name) ?? (gpu.alias && this.current(type, gpu.alias));
    let inputs = await check(old && !isReplaced ? old.inputs : {});
    let step = "create";
    if (old && !isReplaced) {
      const request = { urn: own, id: old.id, outputs: old.outputs, inputs };
      const { changes, replaces } = await call(type, "diff", request).catch(cancel);
      if (replaces.length > 0 || old.pendingReplacement) inputs = await check({});
      else step = changes ? "update" : "same";
    }
    if (isSkipped) throw new Error("Its dependency failed.");

    const rename = (from = old?.urn ?? own) => {
      for (const entry of this.resources) if (entry.urn === from) entry.urn = own;
      for (const wait of this.resources) wait.rentalUrn = wait.rentalUrn === from ? own : wait.rentalUrn;
    };
    if (step !== "create") {
      if (step === "update")
        old.outputs = (
          await call(type, "update", { urn: own, id: old.id, outputs: old.outputs, inputs })
        ).outputs;
      rename();
      return Object.assign(old, { inputs, service: gpu.service });
    }
    if (old && declaration.options?.deleteBeforeReplace && !old.pendingReplacement) {
      for (const entry of [
        ...this.resources.filter((wait) => wait.rentalUrn === old.urn && !wait.delete),
        old,
      ]) {
        await call(entry.type, "delete", { id: entry.id, outputs: entry.outputs });
        if (entry === old) old.pendingReplacement = true;
        else this.resources = this.resources.filter((other) => other !== entry);
      }
    }
    return this.create(call, { type, urn: own, inputs, outputs: {} }, { gpu, old, retries, rename });
  }

  async create(call, pending, { gpu, old, retries, rename }) {
    this.pendingCreates.push(pending);
    let result;
    for (let attempts = 0; attempts <= retries && (!result || result instanceof Error); attempts++)
      result = await call(pending.type, "create", pending).catch((error) => error);
    this.pendingCreates = this.pendingCreates.filter((other) => other !== pending);
    if (result instanceof Error && !(result instanceof PartialCreateError)) throw result;

    rename();
    if (old?.pendingReplacement) this.resources = this.resources.filter((other) => other !== old);
    else if (old) old.delete = true;
    const entry = {
      ...pending,
      ...(result.entry ?? result),
      service: gpu.service,
      parent: gpu.rollout?.urn,
    };
    if (entry.type === READINESS_TYPE)
      Object.assign(entry, { rentalUrn: urn(gpu.name), hasDependency: true });
    this.resources.push(entry);
    this.hooks.onRecorded(entry);
    if (result instanceof Error) throw result;
    return entry;
  }

  rentalsOf(wait) {
    return this.resources.filter((entry) => entry.urn === wait.rentalUrn);
  }

  async deleteAll(call, life, isDoomed) {
    for (const type of [READINESS_TYPE, RENTAL_TYPE]) {
      const deletes = this.resources
        .filter((entry) => entry.type === type && isDoomed(entry))
        .map(async (entry) => {
          life.steps++;
          if (!entry.pendingReplacement) await call(type, "delete", { id: entry.id, outputs: entry.outputs });
          this.resources = this.resources.filter((other) => other !== entry);
          if (this.resources.some((wait) => wait.hasDependency && this.rentalsOf(wait).length === 0))
            this.bugs.push(new Error("A wait depends on a rental that has left the state."));
        });
      if ((await Promise.allSettled(deletes)).some(({ status }) => status === "rejected")) return false;
    }
    return true;
  }
}
