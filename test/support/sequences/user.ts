import { findReapable, stopExpired } from "../../../provider/actions/reap";
import { recoverStack } from "../../../provider/actions/recover";
import { attempt } from "../../../provider/base/errors";
import { kindOf } from "../../../provider/component/names";
import { expiryEntries } from "../../../provider/state/entries";
import { READINESS_TYPE, RENTAL_TYPE } from "../entry-types";
import { ModelEngine } from "./model-engine";
import { nameOf, Program, STACK, urnOf } from "./program";

const pick = (items, which) => items[which % items.length];

/** The person who edits the program and runs the commands. Each method ends by asking the judge. */
export class User {
  private lastUpPassed = false;

  constructor(private world) {
    this.program = new Program(world.scenario, world.stack);
  }

  edit(step) {
    const { stack, ledger } = this.world;
    const singles = stack.rentals.filter(({ parent }) => !parent).map(({ id }) => id);
    const isAdoptable = (id) => !ledger.hasEnded(id) && ledger.rental(id).record.name.startsWith("label");
    const idOf = (gpu) => ledger.rental(stack.current(urnOf(gpu))?.id)?.record.id;
    this.program.edit(step, { adoptable: [...ledger.theirs, ...singles].filter(isAdoptable), idOf });
    this.program.dropAdoptions((id) => ledger.hasEnded(id));
    const sizer = this.program.parts.find(({ sizer }) => sizer)?.sizer;
    this.world.load = sizer && { busySlots: step.busySlots, model: sizer.args.models[0] };
    this.world.count(`edits: ${step.does}`);
  }

  async up({ skips, replaces, targets, boots, troubles = [], ...step } = {}) {
    const { world } = this;
    const { parts, gpus } = this.program;
    const skipped = pick(gpus, skips)?.name;
    const how = {
      replaced: [pick(gpus, replaces)?.name].filter(Boolean),
      ...step,
      skipped,
      continueOnError: step.continueOnError || Boolean(skipped),
      isTargeted: targets && this.target(targets),
    };
    for (const { which, afterMs, ...trouble } of troubles) {
      const afflict = () => world.afflict(pick(world.ledger.ourLive(), which), trouble);
      if (afterMs === undefined) afflict();
      else world.clock.after(afterMs, afflict);
    }
    world.boots = boots && !world.isCalm ? { ...boots, rented: 0 } : undefined;
    if (new Set(gpus.map(({ provider }) => provider)).size > 1) world.count("ups with two providers");
    const hasNoGpu =
      world.stack.rentals.length === 0 &&
      parts.every(({ members, sizer }) => members?.length === 0 && !sizer);
    const hasOtherResources = parts.length + world.stack.resources.length > 0;
    const result = await this.pulumi("up", how, parts);
    this.lastUpPassed = result.passed && !how.isTargeted;
    // An `up` with no GPU in its program counts as a destroy, which goes on without the state or never starts the
    // provider. It still spends every claim.
    const wasBlind = result.said.some((text) => text.includes("This run goes on"));
    if (this.lastUpPassed && (wasBlind || (hasNoGpu && hasOtherResources)))
      for (const id of world.judge.lost()) world.ledger.leftBehind.add(id);
    return result;
  }

  destroy(step) {
    return this.pulumi("destroy", step);
  }

  refresh(step) {
    return this.pulumi("refresh", step);
  }

  recover(step = {}) {
    const { world } = this;
    const backend = world.stack.backend(world.clock, this.stateIsDown(step));
    const options = { stack: STACK, report: this.reporter(), confirm: async () => true };
    return this.run("recover", () =>
      world.clock.run(attempt(recoverStack(world.connect(), backend, options))),
    );
  }

  reap() {
    const { world } = this;
    const connection = world.connect();
    const readEntries = async () => expiryEntries(world.stack.export());
    const reap = async () => {
      for (const gpu of await findReapable(connection, await readEntries()))
        if (gpu.isExpired) await attempt(stopExpired(connection, gpu, readEntries, this.reporter()));
    };
    return this.run("reap", () => world.clock.run(reap()));
  }

  /** As with `pulumi state delete`, after an `up` that has passed. From then on the rental is someone else's. */
  removeFromState(id) {
    const { stack, ledger, judge } = this.world;
    if (!this.lastUpPassed || stack.history[0].result !== "succeeded") return;
    const urns = judge.holdersOf(id).map(({ urn }) => urn);
    for (const entry of stack.resources) if (urns.includes(entry.rentalUrn ?? entry.urn)) stack.remove(entry);
    ledger.theirs.add(id);
    this.world.trace?.(`${id} is removed from the state`);
    this.world.count("removals from the state");
  }

  private async pulumi(kind, { crash, ...step } = {}, program) {
    const { world } = this;
    const moment = (strike) =>
      crash.inPost ? (world.onPost = strike) : world.clock.after(crash.afterMs, strike);
    const how = {
      ...step,
      crash: crash && !world.isCalm ? new Promise(moment) : undefined,
      cliOnly: crash?.cliOnly,
      stateIsDown: this.stateIsDown(step),
    };
    const result = await this.run(
      kind,
      () => new ModelEngine(world, world.stack, how)[kind](program),
      program,
      how,
    );
    world.onPost = undefined;
    if (result.crashed) world.count(crash.inPost ? "kills in a POST" : "other kills");
    return result;
  }

  private async run(kind, perform, program, how) {
    const { world } = this;
    world.trace?.(`${kind.toUpperCase()} ${describe(program, how)}`);
    const deeds = world.judge.begin(kind, program, how);
    const result = await perform();
    world.trace?.(`${JSON.stringify({ ...result, said: undefined })}\n${describeState(world.stack)}`);
    // A provider that has outlived its engine is still this command's.
    await world.pass(3000);
    world.judge.giveVerdict();
    return { ...result, deeds };
  }

  /** The same as `--target '**::<name>'`, for a GPU of the program or the state, or for every member of its fleet. */
  private target({ which, scope }) {
    const { world, program } = this;
    const name = pick([...program.gpus.map(({ name }) => name), ...world.stack.rentals.map(nameOf)], which);
    const gpu = program.gpus.find((gpu) => gpu.name === name);
    if (!name || world.isCalm || gpu?.alias) return undefined;
    world.count("targeted ups");
    world.trace?.(`--target ${name}: ${scope}`);
    // The engine refuses to delete a wait that isn't a target.
    const leavesWait = scope === "its rental alone" && gpu && !gpu.deleteBeforeReplace;
    const stem = (each) => (scope === "its fleet" ? each.split("-")[0] : each);
    return (type, other) => stem(other) === stem(name) && !(leavesWait && type === READINESS_TYPE);
  }

  private stateIsDown({ unreadableState }) {
    const { world } = this;
    let reads = 0;
    const fails = { "at first": () => reads++ === 0, "now and then": () => world.random() < 0.4 };
    return () => {
      if (!unreadableState || world.isCalm || fails[unreadableState]?.() === false) return false;
      world.count("reads of the state that fail");
      return true;
    };
  }

  private reporter() {
    const say = (text) => this.world.trace?.(`  ${text}`);
    return { progress() {}, info: say, warn: say };
  }
}

function describe(program = [], how) {
  const gpus = program.flatMap((part) => part.members ?? part);
  const lines = gpus.map(({ name, args, provider, fleet, alias, deleteBeforeReplace }) => {
    const { generation, models, adoptId, expireAfter, expireWhenIdle, whenOffline } = args;
    const fields = { generation, models, adoptId, expireAfter, expireWhenIdle, whenOffline, alias };
    return `\n    ${name} ${provider.at(-1)} ${JSON.stringify({ ...fields, deleteBeforeReplace, maxSurge: fleet?.maxSurge })}`;
  });
  const scales = program.flatMap(({ sizer }) => (sizer ? JSON.stringify(sizer.args.scale) : []));
  return JSON.stringify(how ?? {}) + scales + lines.join("");
}

function describeState({ resources, pendingCreates }) {
  const mark = (entry) => ["delete", "pendingReplacement"].filter((name) => entry[name]);
  const line = (entry) =>
    `${entry.type === RENTAL_TYPE ? "" : `${kindOf(entry.type)}:`}${nameOf(entry)}=${entry.id ?? "pending"}${mark(
      entry,
    )
      .map((name) => `(${name})`)
      .join("")}`;
  return `    state: ${[...resources.filter(({ id }) => id), ...pendingCreates].map(line).join(" ")}`;
}
