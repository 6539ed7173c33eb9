import { READINESS_TYPE, RENTAL_TYPE } from "../../../provider/component/names";
import { urn } from "../virtual";
import { EXPIRY_MS, FLEET_SIZE } from "./program";

/** Nothing can see a GPU fail between the last look at it and the DELETE. */
const BLIND_MS = 4000;

const isNamed = ({ name, alias }, entry) => entry.urn === urn(name) || (alias && entry.urn === urn(alias));

/** Holds the promise against the simulator's ledger. It knows what the user meant, and nothing of the provider's rules. */
export class Judge {
  violations = [];
  /** The ids of rentals that this stack has no right to stop. */
  theirs = new Set();
  /** When each rental stopped serving, if it has. */
  failedAt = new Map();
  lastRequestAt = new Map();
  /** When each rental's wait first passed. */
  private readyAt = new Map();
  /** The command that is running: its kind, when it began, its program, and the ids that had a wait then. */
  command;

  constructor(
    private pendra,
    private engine,
    private settings,
  ) {}

  entryOf(id) {
    return this.pendra.ledger().find((entry) => entry.id === id);
  }

  holdersOf(id) {
    return this.engine().resources.filter(
      (entry) => entry.type === RENTAL_TYPE && entry.id === id && !entry.pendingReplacement,
    );
  }

  /** Ours, and billing or about to. A boot that fails never connects, and so never bills. */
  ourLive() {
    const fails = (id) => this.pendra.records.find((record) => record.id === id).boot.failure;
    return this.pendra.billing().filter(({ id }) => !this.theirs.has(id) && !fails(id));
  }

  serves(id, withinMs = 0) {
    const { readyAt, stoppedAt, workerStatus } = this.entryOf(id) ?? {};
    // Only the worker list shows that a connected worker is unhealthy.
    if (workerStatus === "unhealthy" && this.settings.readsWorkers) return false;
    return (
      readyAt !== undefined &&
      Math.min(stoppedAt ?? Infinity, this.failedAt.get(id) ?? Infinity) > this.pendra.now() - withinMs
    );
  }

  onRecorded({ type, id, outputs }) {
    // Giving its id as adoptId makes a rental ours. Nothing else does.
    if (type === RENTAL_TYPE && outputs.__pendra.adopted) this.theirs.delete(id);
    else if (this.theirs.has(id)) this.violations.push("someone else's rental was taken over");
    if (type !== READINESS_TYPE) return;
    if (!this.readyAt.has(id)) this.readyAt.set(id, this.pendra.now());
    const { readyAt, workerStatus } = this.entryOf(id);
    const isSick = workerStatus === "unhealthy" && this.settings.readsWorkers;
    if (outputs.status !== "stopped" && (readyAt === undefined || isSick))
      this.violations.push("a GPU was called ready too soon");
  }

  onRented(record, life) {
    if (this.pendra.records.some((other) => other !== record && other.name === record.name))
      this.violations.push("one claim rented twice");
    // A POST that was already on its way may arrive after the crash, but no later one may be sent.
    if (!life.engine && this.pendra.now() - life.endedAt > 25)
      this.violations.push("a GPU was rented after the engine had died");
    // A key that can't read workers can't tell its own lost rental from another's, and so can't count it.
    const counts = ({ id, name }) =>
      name.startsWith("fleet-") &&
      (this.settings.readsWorkers || id === record.id || this.holdersOf(id).length > 0);
    if (this.ourLive().filter(counts).length > FLEET_SIZE + this.settings.maxSurge)
      this.violations.push("a rollout went over maxSurge");
  }

  /** Call this just before a DELETE takes effect. */
  onStopping(id) {
    const rental = this.entryOf(id);
    if (!rental || rental.stoppedAt !== undefined) return;
    if (this.theirs.has(id)) return void this.violations.push("someone else's rental was stopped");
    const why = this.serves(id) && this.whyStillNeeded(rental);
    if (why) this.violations.push(`a serving GPU was stopped during ${this.command.kind}, though ${why}`);
  }

  private whyStillNeeded(rental) {
    const { kind, startedAt, waits, program = [] } = this.command;
    const { id } = rental;
    const holders = this.holdersOf(id);
    if (kind === "destroy") return undefined;
    if (kind === "reap")
      return holders.every(({ inputs }) => this.hasExpired(id, inputs)) ? undefined : "it hadn't expired";
    if (kind !== "up") return holders.length > 0 && "it was in the state";

    const isMisplaced = this.pendra.records.find((record) => record.id === id).boot.placement;
    // Its own wait failed, before the stack had ever relied on it.
    if (!this.readyAt.has(id) && (isMisplaced || rental.createdAt >= startedAt)) return undefined;
    if (program.some(({ args }) => args.adoptId === id && !this.hasExpired(id, args)))
      return "an adoptId named it";

    for (const holder of holders) {
      const named = program.find((gpu) => isNamed(gpu, holder));
      const gpu = named ?? program.find(({ service }) => service === holder.service);
      if (!gpu || this.hasExpired(id, gpu.args) || (named?.deleteBeforeReplace && !holder.delete)) continue;
      const others = this.engine().resources.filter(
        (entry) => entry.type === RENTAL_TYPE && entry.id !== id && isNamed(gpu, entry),
      );
      if (others.some((other) => this.serves(other.id, BLIND_MS))) continue;
      // Once the new GPU has been ready in an earlier run, a rename with no alias looks like any other removal,
      // unless a delete has been tried since. A successor that is then kept as stopped is as the user asked.
      const isKept = ({ id }) =>
        Boolean(gpu.args.expireAfter ?? gpu.args.expireWhenIdle) && this.entryOf(id)?.stoppedAt !== undefined;
      const isOver = (other) =>
        this.readyAt.get(other.id) < startedAt && (waits.includes(id) || isKept(other));
      if (!named && others.some(isOver)) continue;
      return `nothing else served for ${gpu.name}`;
    }
    return undefined;
  }

  private hasExpired(id, { expireAfter, expireWhenIdle }) {
    const now = this.pendra.now();
    const { startedAt = Infinity } = this.entryOf(id) ?? {};
    // Pendra gives the start in whole seconds.
    const isOld = now - startedAt >= EXPIRY_MS - 1000;
    return (
      isOld && Boolean(expireAfter || (expireWhenIdle && !(now - this.lastRequestAt.get(id) < EXPIRY_MS)))
    );
  }
}
