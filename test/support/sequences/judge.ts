import { READINESS_TYPE, RENTAL_TYPE } from "../entry-types";
import { BLIND_MS, ONE_WAY_MS } from "./ledger";
import { OVERLOAD } from "./scenarios";
import { boundsOf, nameOf, urnOf } from "./program";

const isNamed = ({ name, alias }, entry) => [name, alias].includes(nameOf(entry));
export const fits = ({ inputs }, { args }) =>
  inputs.generation === args.generation && inputs.models[0] === args.models[0];
/** An expiry makes `whenStopped` keep a GPU that has stopped. */
export const mayExpire = (args) => Boolean(args.expireAfter ?? args.expireWhenIdle);

/** Holds the promise against the simulator's ledger. It knows what the user meant, and nothing of the provider's rules. */
export class Judge {
  private objections = [];
  /** When each rental's wait first passed. */
  private readyAt = new Map();
  private command;

  constructor(private world) {
    this.ledger = world.ledger;
    this.stack = world.stack;
    this.now = world.clock.now;
  }

  object(why) {
    this.objections.push(why);
    this.world.trace?.(`OBJECTION: ${why}`);
  }

  giveVerdict() {
    if (this.objections.length > 0) throw new Error(this.objections[0]);
  }

  /** Call this before each command. It returns the lists of what the command goes on to rent and stop. */
  begin(kind, program = [], { replaced = [], skipped, isTargeted = () => true } = {}) {
    const { resources, pendingCreates } = this.stack;
    const held = this.stack.rentals.filter((entry) => entry.parent && !entry.delete).map(({ id }) => id);
    if (new Set(held).size < held.length) this.world.count("commands that find two members holding one GPU");
    const deeds = { rented: [], stopped: [] };
    const isReplaceable = (entry, name) =>
      entry.type === RENTAL_TYPE &&
      !entry.delete &&
      isNamed(program.find((gpu) => gpu.name === name) ?? { name }, entry);
    this.command = {
      ...{ kind, skipped, isTargeted, deeds, startedAt: this.now() },
      // Pulumi ignores `--replace` for what has no entry.
      replaced: replaced.filter((name) => resources.some((entry) => isReplaceable(entry, name))),
      get gpus() {
        return program.flatMap((part) => part.members ?? part);
      },
      fleets: program.filter(({ members }) => members),
      before: [...resources, ...pendingCreates].map((entry) => ({ ...entry })),
      /** By name, when the engine settled which rental a GPU has. */
      settledAt: new Map(),
    };
    return deeds;
  }

  holdersOf(id) {
    return this.stack.rentals.filter((entry) => entry.id === id);
  }

  /** Ours, billing, and not in the state. */
  lost() {
    return this.ledger.ourLive().filter((id) => this.holdersOf(id).length === 0);
  }

  /** A scaled fleet has been given its size, by a reading of the load at some time since `began`. */
  onSized({ urn, sizer, members: { length: size } }, began) {
    const { load, count } = this.world;
    const isMember = ({ parent, type, id }) => parent === urn && type === RENTAL_TYPE && id;
    const entries = this.command.before.filter(isMember);
    const had = new Set(entries.filter((entry) => !entry.pendingReplacement).map(nameOf)).size;
    const bounds = [began - BLIND_MS, this.now()].map((time) => boundsOf(sizer.args.scale, time));
    const holds = (claim, why) => bounds.some(claim) || this.object(`a scaled fleet ${why}`);
    holds(({ min, max }) => min <= size && size <= max, "was sized outside its bounds");
    if (load?.busySlots === OVERLOAD)
      holds(({ max }) => size >= Math.min(had, max), "shrank while overloaded");
    const hadAtMost = new Set(entries.map(nameOf)).size;
    // A single request in the last hour is load enough for one GPU.
    const forRequests = Number(this.ledger.lastRequestAt.values().some((at) => at >= began - 3_600_000));
    if (!load?.busySlots)
      holds(({ min }) => size <= Math.max(hadAtMost, min, forRequests), "grew with no load");
    if (size !== had) count(size > had ? "scaled fleets that grow" : "scaled fleets that shrink");
  }

  onCreating(gpu) {
    this.command.creating = gpu;
  }

  onKept(gpu, { type }) {
    if (type === RENTAL_TYPE) this.command.settledAt.set(gpu.name, this.now());
  }

  onCreated(gpu, entry) {
    const { ledger, command } = this;
    const { id, type, outputs } = entry;
    this.onKept(gpu, entry);
    ledger.leftBehind.delete(id);
    // Giving its id as adoptId makes a rental ours. Nothing else does.
    if (gpu.args.adoptId === id) ledger.theirs.delete(id);
    if (ledger.theirs.has(id)) this.object("someone else's rental was taken over");

    if (type === READINESS_TYPE) {
      if (outputs.status === "stopped") return;
      if (!this.readyAt.has(id)) this.readyAt.set(id, this.now());
      if (!ledger.seemedToServeSince(id, command.startedAt) || ledger.isMisplaced(id))
        this.object("a GPU that couldn't serve was called ready");
      return;
    }
    const earlier = command.before.filter((other) => other.type === RENTAL_TYPE && other.id === id);
    if (earlier.length === 0 || gpu.args.adoptId || !ledger.rental(id)) return;
    this.world.count("spares taken");
    if (command.replaced.includes(gpu.name)) this.object("--replace gave a GPU that the stack already had");
    if (!earlier.some((other) => fits(other, gpu)))
      this.object("a GPU was kept for inputs that it doesn't fit");
    if (!ledger.seemedToServeSince(id, command.startedAt)) this.object("a spare that didn't serve was taken");
  }

  onDropped({ type, id }) {
    if (type === RENTAL_TYPE && this.lost().includes(id)) this.object("a GPU left the state while it billed");
  }

  onRented(record, engineEndedAt = Infinity) {
    const { creating: gpu, deeds } = this.command;
    deeds.rented.push(gpu.name);
    if (this.world.pendra.records.some((other) => other !== record && other.name === record.name))
      this.object("one claim rented twice");
    // A POST that was already on its way may arrive after the crash, but no later one may be sent.
    if (this.now() - engineEndedAt > ONE_WAY_MS) this.object("a GPU was rented after the engine had died");
    // A member whose create the engine went on to skip had the first pick, and needs that spare in the next run.
    const { gpus, skipped } = this.command;
    const earlier = gpus.slice(0, gpus.indexOf(gpu)).find(({ name }) => name === skipped);
    const [spares, theirs] = [this.sparesOf(gpu), earlier ? this.sparesOf(earlier) : []];
    if (spares.length > Number(spares.some((id) => theirs.includes(id))))
      this.object("a GPU was rented while a spare fitted");
    if (gpu.fleet?.maxSurge && this.surgeOf(gpu.fleet, record) > gpu.fleet.maxSurge)
      this.object("a rollout went over maxSurge");
  }

  /** Call this just before a DELETE takes effect. */
  onStopping(id) {
    const { ledger, command } = this;
    if (ledger.hasEnded(id)) return;
    command.deeds.stopped.push(id);
    if (command.kind === "reap" || command.kind === "recover") this.world.count(`stops by ${command.kind}`);
    if (ledger.theirs.has(id)) return this.object("someone else's rental was stopped");
    const why = ledger.hasServedSince(id, this.now() - BLIND_MS) && this.whyStillNeeded(id);
    if (why) this.object(`a serving GPU was stopped during ${command.kind}, though ${why}`);
  }

  /** The ids of the GPUs that this `up` would stop, and that would do as well as a new one. */
  private sparesOf(gpu) {
    const { ledger, command } = this;
    if (command.replaced.includes(gpu.name)) return [];
    const isWanted = (entry) => !entry.delete && command.gpus.some((other) => isNamed(other, entry));
    const isLeftOver = (entry) =>
      isNamed(gpu, entry) ||
      (gpu.fleet && entry.parent === gpu.fleet.urn && !command.gpus.some((other) => isNamed(other, entry)));
    const spares = this.stack.rentals.filter(
      (entry) =>
        isLeftOver(entry) &&
        fits(entry, gpu) &&
        command.isTargeted(RENTAL_TYPE, nameOf(entry)) &&
        !this.holdersOf(entry.id).some(isWanted) &&
        !command.gpus.some(({ args }) => args.adoptId === entry.id) &&
        ledger.hasServedSince(entry.id, command.startedAt - this.blindToMatesMs) &&
        !ledger.isMisplaced(entry.id) &&
        !ledger.hasExpired(entry.id, gpu.args),
    );
    return [...new Set(spares.map(({ id }) => id))];
  }

  /** How many more GPUs a fleet has than members, of which those that this `up` removes count until its end. */
  private surgeOf({ urn, size }, rented) {
    const { ledger, command } = this;
    const members = new Set(command.before.filter(({ parent }) => parent === urn).map(nameOf));
    for (let index = 0; index < size; index++) members.add(`${nameOf({ urn })}-${index}`);
    // A key that can't read workers can't tell its own lost rental from another's, and so can't count it.
    const counts = (id) =>
      ledger.rental(id).record.name.startsWith(`${nameOf({ urn })}-`) &&
      (this.world.scenario.readsWorkers || id === rented.id || this.holdersOf(id).length > 0);
    return ledger.ourLive().filter(counts).length - members.size;
  }

  /** With no worker list, only the list of rentals shows all of a fleet in one request, and it lags. */
  private get blindToMatesMs() {
    const { readsWorkers, listLagMs } = this.world.scenario;
    return BLIND_MS + (readsWorkers ? 0 : listLagMs);
  }

  private whyStillNeeded(id) {
    const { ledger } = this;
    const { kind, startedAt, gpus, fleets, isTargeted } = this.command;
    const holders = this.holdersOf(id);
    if (kind === "destroy") return undefined;
    if (kind === "reap") {
      const hasExpired = (entry) => ledger.hasExpired(id, (this.stack.current(entry.urn) ?? entry).inputs);
      return !holders.every(hasExpired) && "it hadn't expired";
    }
    if (kind !== "up") return holders.length > 0 && "it was in the state";

    // Its own wait failed, before the stack had ever relied on it.
    const isNew = ledger.rental(id).record.createdAt >= startedAt;
    if (!this.readyAt.has(id) && (ledger.isMisplaced(id) || (isNew && ledger.hasFaltered(id))))
      return undefined;
    const adopts = ({ name, args }) => args.adoptId === id && isTargeted(RENTAL_TYPE, name);
    if (gpus.some((gpu) => adopts(gpu) && !ledger.hasExpired(id, gpu.args))) return "an adoptId named it";

    for (const holder of holders) {
      const named = gpus.find((gpu) => isNamed(gpu, holder));
      const gpu = named ?? gpus.find(({ service }) => service === holder.service);
      const fleet = fleets.find(({ urn }) => urn === holder.parent);
      if (ledger.hasExpired(id, gpu?.args ?? holder.inputs)) continue;
      if (named?.deleteBeforeReplace && !holder.delete) continue;
      const why = fleet ? this.whyFleetNeeds(id, fleet, named) : gpu && this.whyServiceNeeds(id, gpu, named);
      if (why) return why;
    }
    return undefined;
  }

  /** The rentals other than `id` that the state has under a GPU's name. */
  private othersOf(gpu, id) {
    return this.stack.rentals.filter((entry) => entry.id !== id && isNamed(gpu, entry)).map(({ id }) => id);
  }

  private whyServiceNeeds(id, gpu, isUnderItsName) {
    const { ledger } = this;
    const { startedAt, before, isTargeted } = this.command;
    const others = this.othersOf(gpu, id);
    if (others.some((other) => ledger.seemedToServeSince(other, this.now() - BLIND_MS))) return undefined;
    // Once the new GPU has been ready in an earlier run, a rename with no alias looks like any other removal,
    // unless a delete has been tried since. A successor that is then kept as stopped is as the user asked.
    const hadWait = before.some((entry) => entry.type === READINESS_TYPE && entry.id === id);
    const isOver = (other) =>
      this.readyAt.get(other) < startedAt && (hadWait || (mayExpire(gpu.args) && ledger.hasEnded(other)));
    // So does one whose new name the command leaves out.
    if (!isUnderItsName && (others.some(isOver) || !isTargeted(RENTAL_TYPE, gpu.name))) return undefined;
    return `nothing else served for ${gpu.name}`;
  }

  /**
   * A fleet can spare a GPU that serves if as many others serve as it has members. With fewer, it may only swap
   * one that serves for another, and not while a member that this `up` has passed has let it down.
   */
  private whyFleetNeeds(id, { urn, members }, own) {
    const { ledger, stack } = this;
    const { settledAt, isTargeted } = this.command;
    const now = this.now();
    const serving = new Set(
      stack.rentals
        .filter((entry) => entry.parent === urn && entry.id !== id)
        .filter((entry) => {
          const blindMs = own && isNamed(own, entry) ? BLIND_MS : this.blindToMatesMs;
          return ledger.seemedToServeSince(entry.id, now - blindMs);
        })
        .map(({ id }) => id),
    );
    this.world.count("stops of a fleet's serving GPU");
    if (serving.size >= members.length) return undefined;

    const left = `that left ${serving.size} of ${members.length} serving`;
    if (own && !this.othersOf(own, id).some((other) => serving.has(other)))
      return `${left}, and none for its member`;
    const letDown = members.find((member) => {
      // One GPU can stand for only one member.
      if (this.othersOf(member, id).some((other) => serving.delete(other))) return false;
      const current = stack.current(urnOf(member))?.id;
      if (current && mayExpire(member.args) && ledger.hasEnded(current)) return false;
      if (!own) return isTargeted(RENTAL_TYPE, member.name);
      return Math.max(settledAt.get(member.name), this.readyAt.get(current)) < now - BLIND_MS;
    });
    return letDown && `${left}, and none for a fleet-mate`;
  }
}
