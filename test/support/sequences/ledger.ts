import { SimulatedRental } from "../../../provider/testing/simulator/rental";
import { EXPIRY_MS } from "./program";

/** Nothing can see a change between the last look at a GPU and the request that follows it. */
export const BLIND_MS = 4000;
/** How long a request takes to reach Pendra, and its reply to come back. */
export const ONE_WAY_MS = 25;

/** What is true of each rental at the simulator, and was lately. */
export class Ledger {
  /** The ids of rentals that this stack has no right to stop. */
  theirs = new Set();
  /** The ids of lost rentals whose claims may be spent. The stack need only name them. */
  leftBehind = new Set();
  lastRequestAt = new Map();
  /** By id, the last moment before a change at which it seemed to serve, and at which it didn't serve. */
  private seemedAt = new Map();
  private downAt = new Map();

  constructor(
    private pendra,
    private scenario,
  ) {}

  /** Undefined for the id of an entry that stands for an unanswered request. */
  rental(id, time = this.pendra.now()) {
    const record = this.pendra.records.find((record) => record.id === id);
    return record && new SimulatedRental(record, time);
  }

  hasEnded(id) {
    return !["running", "provisioning"].includes(this.rental(id)?.status);
  }

  /** The ids of our rentals that bill or are about to. A boot that fails never connects, and so never bills. */
  ourLive() {
    return this.pendra.records
      .filter(({ id, stoppedAt, boot }) => stoppedAt === undefined && !boot.failure && !this.theirs.has(id))
      .map(({ id }) => id)
      .filter((id) => !this.leftBehind.has(id));
  }

  /** Every change that doesn't come from the stack goes through here. What the stack does itself, it can know. */
  change(id, make) {
    const now = this.pendra.now();
    if (this.seemsToServe(id)) this.seemedAt.set(id, now);
    if (!this.serves(id)) this.downAt.set(id, now);
    make();
  }

  serves(id) {
    const rental = this.rental(id);
    return rental?.workerStatus === "healthy" && rental.servedModels.length > 0;
  }

  isSick(id) {
    return !this.hasEnded(id) && this.rental(id).startedAt !== undefined && !this.serves(id);
  }

  /** A key that can't read workers sees only that a worker is connected. */
  seemsToServe(id) {
    if (this.scenario.readsWorkers) return this.serves(id);
    const rental = this.rental(id);
    return rental?.readyAt !== undefined && rental.isConnected;
  }

  /** Whether some look since that time could have found it serving. */
  seemedToServeSince(id, time) {
    return this.seemsToServe(id) || this.seemedAt.get(id) >= time;
  }

  /** Whether every look since that time would have found it serving. */
  hasServedSince(id, time) {
    return this.serves(id) && this.rental(id).readyAt <= time && !(this.downAt.get(id) >= time);
  }

  hasFaltered(id) {
    return this.downAt.has(id);
  }

  isMisplaced(id) {
    return Boolean(this.rental(id)?.record.boot.placement);
  }

  hasExpired(id, { expireAfter, expireWhenIdle }, time = this.pendra.now()) {
    const { startedAt = Infinity } = this.rental(id) ?? {};
    // Pendra gives the start in whole seconds.
    const isOld = time - startedAt >= EXPIRY_MS - 1000;
    const isIdle = !(time - this.lastRequestAt.get(id) < EXPIRY_MS);
    return isOld && Boolean(expireAfter || (expireWhenIdle && isIdle));
  }
}
