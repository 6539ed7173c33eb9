import { FLEET_TYPE } from "../../../provider/component/names";
import { PartialCreateError } from "../../../provider/lifecycle/requests";
import { READINESS_TYPE, RENTAL_TYPE, SIZE_TYPE } from "../entry-types";
import { nameOf, STACK, urnOf } from "./program";
import { never, Providers } from "./providers";

/** No command of a sequence has cause to take this long. */
const HANGS_AFTER_MS = 3 * 60 * 60_000;
/** A wait's registration races the next rental's. */
const WAIT_REGISTERS_WITHIN_MS = 100;
const STACK_URN = "urn:pulumi:dev::test::pulumi:pulumi:Stack::test-dev";

const cancel = (error) => Promise.reject(Object.assign(error, { cancels: true }));

/**
 * One command of a model of Pulumi's engine, written from pkg/resource/deploy. It saves an operation as pending
 * before it calls it, marks what a create replaces, deletes at the end, and records nothing once it is dead.
 * Rentals reach it one at a time, as both front ends arrange, and their waits run side by side.
 *
 * It is harder on the provider than the real engine in one way. Under `--continue-on-error`, Pulumi leaves out the
 * delete of an old rental that a failed wait depended on, and the model asks for it.
 *
 * `how` may have:
 * - `crash`, a promise of the moment at which it is killed, and `cliOnly`, which spares the providers;
 * - `continueOnError`, and `skipped`, the name of a GPU whose dependency fails;
 * - `replaced`, the names given to `--replace`, and `isTargeted(type, name)` for `--target`;
 * - `retries`, the times that an onError hook asks for a create again;
 * - `deletesInTurn`, as when a dependency or `--parallel` puts the deletes in some order;
 * - what `Providers` takes.
 */
export class ModelEngine {
  readonly providers;
  private steps = 1;
  private hasFailed = false;
  private isCancelled = false;

  constructor(
    private world,
    private stack,
    private how = {},
  ) {
    this.providers = new Providers(world, stack, how);
  }

  up(program) {
    return this.command("update", async () => {
      const waits = [];
      for (const fleet of program.filter(({ members }) => members)) this.recordFleet(fleet);
      for (const line = lineUp(program); line.length > 0;) {
        const next = line.shift();
        if (next.sizer) {
          line.push(...(await this.resize(next, declare(next.sizer, line))));
          continue;
        }
        const rental = await this.register(RENTAL_TYPE, next, next.args, declare(next, line));
        if (rental) waits.push(this.registerWait(next, rental));
      }
      await Promise.all(waits);
      const wanted = urnsOf(program);
      await this.deleteAll((entry) => entry.delete || !wanted.has(entry.urn));
    });
  }

  destroy() {
    return this.command("destroy", () => this.deleteAll(() => true));
  }

  refresh() {
    const { stack } = this;
    const read = async (entry) => {
      const fresh = await this.providers.call(entry, "read", { id: entry.id, outputs: entry.outputs });
      if (fresh) return void Object.assign(entry, fresh);
      stack.remove(entry);
      this.world.judge.onDropped(entry);
      for (const wait of stack.resources) wait.hasDependency &&= this.hasRental(wait);
    };
    const entries = stack.resources.filter((entry) => entry.id && !entry.pendingReplacement);
    return this.command("refresh", () => Promise.all(entries.map((entry) => read(entry).catch(this.fail))));
  }

  /** What `pulumi preview --json` prints, which leaves out the deletes of what has been replaced. */
  async preview(program) {
    const steps = [{ op: "same", urn: STACK_URN, newState: { urn: STACK_URN, type: "pulumi:pulumi:Stack" } }];
    const plan = async () => {
      for (const line = lineUp(program); line.length > 0;) {
        const next = line.shift();
        const { sizer } = next;
        const entry = sizer ?? next;
        const declaration = { ...declare(entry, []), isUpdate: false, isLast: false };
        const { op, old, goal } = await this.plan(
          sizer ? SIZE_TYPE : RENTAL_TYPE,
          entry,
          entry.args,
          declaration,
        );
        if (op !== "same") steps.push({ op, urn: goal.urn, oldState: old, newState: goal });
        if (sizer) line.push(...(next.members = next.membersAt(goal.inputs.size)));
      }
      const wanted = urnsOf(program);
      for (const old of this.stack.resources)
        if (!old.delete && !old.pendingReplacement && !wanted.has(old.urn))
          steps.push({ op: "delete", urn: old.urn, oldState: old });
    };
    const diagnostics = await this.world.clock.run(
      plan().then(
        () => [],
        ({ message }) => [{ severity: "error", message }],
      ),
    );
    this.providers.end({ outliveEngine: false });
    return JSON.stringify({ steps, diagnostics, changeSummary: {} });
  }

  private async command(kind, perform) {
    const { clock } = this.world;
    const { crash = never(), cliOnly = false, isTargeted } = this.how;
    const end = this.stack.begin(kind, Boolean(isTargeted));
    const ending = await clock.run(
      Promise.race([
        perform().then(() => "ended"),
        crash.then(() => "crashed"),
        clock.sleep(HANGS_AFTER_MS).then(() => "hung"),
      ]),
    );
    if (ending === "hung") this.world.judge.object(`the ${kind} never ended`);
    const crashed = ending !== "ended";
    const passed = !crashed && !this.hasFailed;
    this.providers.end({ outliveEngine: crashed && cliOnly });
    end({ passed, crashed, steps: this.steps });
    return { passed, crashed, said: this.providers.said };
  }

  /** A failure before a step cancels the deployment, even with --continue-on-error. */
  private fail = (error) => {
    this.hasFailed = true;
    this.isCancelled ||= !this.how.continueOnError || Boolean(error.cancels);
  };

  private isTargeted(type, name) {
    return this.how.isTargeted?.(type, name) ?? true;
  }

  private recordFleet({ urn }) {
    this.steps++;
    this.stack.record(this.stack.current(urn) ?? { urn, type: FLEET_TYPE, inputs: {}, outputs: {} });
  }

  /** Registers a scaled fleet's size, and gives the members that follow from it. With no size, the program fails. */
  private async resize(fleet, declaration) {
    const { sizer } = fleet;
    const began = this.world.clock.now();
    const entry = this.isTargeted(SIZE_TYPE, sizer.name)
      ? await this.register(SIZE_TYPE, sizer, sizer.args, declaration)
      : this.stack.current(urnOf(sizer, SIZE_TYPE));
    if (!entry) return (this.fail({ cancels: true }), []);
    fleet.members = fleet.membersAt(entry.outputs.size);
    if (this.isTargeted(SIZE_TYPE, sizer.name)) this.world.judge.onSized(fleet, began);
    return fleet.members;
  }

  private async registerWait(gpu, rental) {
    const { clock } = this.world;
    await clock.sleep(clock.random() * WAIT_REGISTERS_WITHIN_MS);
    const declaration = { stack: STACK, isUpdate: true, fleet: gpu.fleet };
    await this.register(READINESS_TYPE, gpu, { rentalId: rental.id }, declaration);
  }

  /** The entry, or undefined if it has failed or was left out. A provider hears nothing of what isn't targeted. */
  private async register(type, gpu, news, declaration) {
    this.steps++;
    if (this.isCancelled || !this.isTargeted(type, gpu.name)) return undefined;
    try {
      const step = await this.plan(type, gpu, news, declaration);
      if (gpu.name === this.how.skipped) throw new Error("Its dependency failed.");
      return this.isCancelled ? undefined : await this.apply(gpu, step);
    } catch (error) {
      return this.fail(error);
    }
  }

  private async plan(type, gpu, news, declaration) {
    const { stack, providers } = this;
    const urn = urnOf(gpu, type);
    const goal = { urn, type, parent: gpu.fleet?.urn, provider: gpu.provider, outputs: {} };
    const check = async (olds) => {
      const request = { urn, olds, news, declaration };
      const { inputs, failures } = await providers.call(goal, "check", request).catch(cancel);
      goal.inputs = inputs;
      for (const { reason } of failures) providers.say("error", urn, reason);
      if (failures.length > 0) await cancel(new Error(failures[0].reason));
    };

    const old = stack.current(urn) ?? (gpu.alias && stack.current(urnOf({ name: gpu.alias }, type)));
    if (!old || (type === RENTAL_TYPE && this.how.replaced?.includes(gpu.name))) {
      await check({});
      return { op: old ? "replace" : "create", old, goal };
    }
    await check(old.inputs);
    const request = { urn, id: old.id, outputs: old.outputs, inputs: goal.inputs };
    const { changes, replaces } = await providers.call(goal, "diff", request).catch(cancel);
    if (replaces.length === 0 && !old.pendingReplacement)
      return { op: changes ? "update" : "same", old, goal };
    await check({});
    return { op: "replace", old, goal };
  }

  private async apply(gpu, { op, old, goal }) {
    const { stack, providers } = this;
    const { judge } = this.world;
    const { urn, type, inputs } = goal;
    if (op !== "same") this.world.trace?.(`  ${op} ${type.split(":").at(-1)} ${gpu.name}`);
    const record = (fields, entry = {}) => {
      const from = old?.urn ?? urn;
      for (const other of stack.resources) {
        if (other.urn === from) other.urn = urn;
        if (other.rentalUrn === from) other.rentalUrn = urn;
      }
      return stack.record(Object.assign(entry, goal, { service: gpu.service }, fields));
    };

    if (op === "same" || op === "update") {
      const request = { urn, id: old.id, outputs: old.outputs, inputs };
      const { outputs } = op === "update" ? await providers.call(goal, "update", request) : old;
      judge.onKept(gpu, record({ outputs }, old));
      return old;
    }
    if (old && type === RENTAL_TYPE && gpu.deleteBeforeReplace && !old.pendingReplacement) {
      for (const wait of stack.resources.filter((entry) => entry.rentalUrn === old.urn && !entry.delete))
        await this.delete(wait);
      await this.delete(old, { isReplacedNext: true });
    }

    if (type === RENTAL_TYPE) judge.onCreating(gpu);
    const result = await this.create(goal);
    if (result instanceof Error && !(result instanceof PartialCreateError)) throw result;
    const dependency = type === READINESS_TYPE && { rentalUrn: urnOf(gpu), hasDependency: true };
    const entry = record({ ...(result.entry ?? result), ...dependency });
    if (old?.pendingReplacement) stack.remove(old);
    else if (old) old.delete = true;
    if (type !== SIZE_TYPE) judge.onCreated(gpu, entry);
    if (result instanceof Error) throw result;
    return entry;
  }

  private create(goal) {
    return this.stack.whilePending("pendingCreates", goal, async () => {
      for (let retries = this.how.retries ?? 0; ; retries--) {
        const result = await this.providers.call(goal, "create", goal).catch((error) => error);
        if (!(result instanceof Error) || retries === 0) return result;
      }
    });
  }

  private async delete(entry, { isReplacedNext = false } = {}) {
    const { stack, world } = this;
    const { id, outputs } = entry;
    if (entry.type === RENTAL_TYPE) world.trace?.(`  delete ${nameOf(entry)} ${id}`);
    if (id && !entry.pendingReplacement)
      await stack.whilePending("pendingDeletes", entry, () =>
        this.providers.call(entry, "delete", { id, outputs }),
      );
    if (isReplacedNext) entry.pendingReplacement = true;
    else stack.remove(entry);
    world.judge.onDropped(entry);
    if (stack.resources.some((wait) => wait.hasDependency && !this.hasRental(wait)))
      world.judge.object("a wait depends on a rental that has left the state");
  }

  private hasRental(wait) {
    return this.stack.resources.some((entry) => entry.urn === wait.rentalUrn);
  }

  private async deleteAll(isDoomed) {
    const { stack, world } = this;
    const remove = async (entry) => {
      this.steps++;
      if (!this.isCancelled) await this.delete(entry).catch(this.fail);
    };
    const hasChildren = ({ urn }) => stack.resources.some(({ parent }) => parent === urn);
    for (const type of [READINESS_TYPE, RENTAL_TYPE, SIZE_TYPE, FLEET_TYPE]) {
      const entries = stack.resources.filter(
        (entry) =>
          entry.type === type &&
          isDoomed(entry) &&
          this.isTargeted(type, nameOf(entry)) &&
          !hasChildren(entry),
      );
      if (!this.how.deletesInTurn) await Promise.all(entries.map(remove));
      else
        while (entries.length > 0)
          await remove(entries.splice(Math.floor(world.clock.random() * entries.length), 1)[0]);
    }
  }
}

/** The GPUs in the order of their turns. A scaled fleet has one turn, after which its members join the line. */
function lineUp(program) {
  return program.flatMap((part) => (part.sizer ? part : (part.members ?? part)));
}

function declare({ deleteBeforeReplace, fleet }, later) {
  return {
    stack: STACK,
    isUpdate: true,
    isLast: later.length === 0,
    laterAdoptions: later.flatMap(({ args }) => args?.adoptId ?? []),
    options: { deleteBeforeReplace },
    fleet,
  };
}

/** Every URN that a program registers, and those that its aliases stand for. */
function urnsOf(program) {
  const gpus = program.flatMap((part) => part.members ?? [part, { name: part.alias }]);
  return new Set([
    ...program.flatMap(({ urn, sizer }) => [urn, sizer && urnOf(sizer, SIZE_TYPE)]),
    ...gpus.flatMap((gpu) => [urnOf(gpu), urnOf(gpu, READINESS_TYPE)]),
  ]);
}
