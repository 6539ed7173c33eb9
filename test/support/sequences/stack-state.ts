import { PendraError } from "../../../provider/base/errors";
import { RENTAL_TYPE } from "../entry-types";

/** How long the Pulumi CLI takes to start, and again to print what it has read. */
const CLI_MS = 150;

const wholeSeconds = (time) => new Date(Math.floor(time / 1000) * 1000).toISOString();
const exported = ({ urn, type, id, parent, provider, inputs, outputs, pendingReplacement, ...marks }) => ({
  ...{ urn, type, id, parent, provider, inputs, outputs, pendingReplacement },
  delete: marks.delete,
});

/** A stack's state and history, as the engine writes them and a backend gives them back. */
export class StackState {
  /** What the latest run has recorded, in that order, and then the rest. So a URN's newest entry is its first. */
  resources = [];
  pendingCreates = [];
  pendingDeletes = [];
  /** Newest first. */
  history = [];
  private recorded = new Set();

  /** `kind` is "file" or "cloud". Only a cloud numbers its updates, and lists one that runs or was killed. */
  constructor(
    private clock,
    private kind,
  ) {}

  get rentals() {
    return this.resources.filter((entry) => entry.type === RENTAL_TYPE && !entry.pendingReplacement);
  }

  current(urn) {
    return this.resources.find((entry) => entry.urn === urn && !entry.delete);
  }

  record(entry) {
    this.remove(entry);
    this.resources.splice(this.recorded.size, 0, entry);
    this.recorded.add(entry);
    return entry;
  }

  remove(entry) {
    this.resources = this.resources.filter((other) => other !== entry);
    this.recorded.delete(entry);
  }

  /** Keeps an operation in the state for as long as `work` takes, which is for good if the engine dies. */
  async whilePending(list, entry, work) {
    this[list] = [...this[list], entry];
    try {
      return await work();
    } finally {
      this[list] = this[list].filter((other) => other !== entry);
    }
  }

  /** Begins an update, and returns what ends it. */
  begin(kind, isTargeted) {
    this.recorded.clear();
    this.pendingDeletes = [];
    const isCloud = this.kind === "cloud";
    const row = {
      version: isCloud ? this.history.length + 1 : 0,
      kind,
      startTime: wholeSeconds(this.clock.now()),
      result: "in-progress",
      environment: isTargeted ? { "pulumi.flag.target": "true" } : {},
    };
    const earlier = this.history;
    if (isCloud) this.history = [row, ...earlier];
    return ({ passed, crashed, steps }) => {
      if (crashed && !isCloud) return;
      const end = { endTime: wholeSeconds(this.clock.now()), resourceChanges: { same: steps } };
      this.history = [{ ...row, ...end, result: passed ? "succeeded" : "failed" }, ...earlier];
    };
  }

  export() {
    return {
      resources: this.resources.map(exported),
      pendingCreates: this.pendingCreates.map(exported),
      pendingDeletes: this.pendingDeletes.map(exported),
    };
  }

  /** The backend, as a process with `clock` reaches it. A read fails whenever `isDown` says so. */
  backend(clock, isDown = () => false) {
    const viaCli = (read) => async (_stack, urns) => {
      await clock.sleep(CLI_MS);
      if (isDown()) throw new PendraError("`pulumi` failed: the backend answered 503.");
      const result = read(urns);
      await clock.sleep(CLI_MS);
      return result;
    };
    return {
      exportStack: viaCli(() => this.export()),
      history: viaCli(() => this.history),
      listStacks: viaCli(() => ["organization/test/dev"]),
      requireNoUpdate: viaCli(() => undefined),
      clearPendingCreates: viaCli((urns) => {
        for (const urn of urns) {
          const oldest = this.pendingCreates.find((pending) => pending.urn === urn);
          this.pendingCreates = this.pendingCreates.filter((pending) => pending !== oldest);
        }
        this.begin("refresh", true)({ passed: true, steps: 1 });
      }),
    };
  }
}
