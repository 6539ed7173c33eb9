import { readSettings } from "../../../provider/api/settings";
import { Connection } from "../../../provider/core/connection";
import { inMemoryTransport } from "../../../provider/testing/in-memory";
import { SimulatedPendra } from "../../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../../provider/testing/simulator/world";
import { seededRandom, VirtualClock } from "../../../scripts/virtual-clock";
import { Judge } from "./judge";
import { Ledger, ONE_WAY_MS } from "./ledger";
import { ORDER } from "./program";
import { StackState } from "./stack-state";

/** The quick one takes few polls, and the slow one outlasts the pause between two commands. */
const BOOTS = {
  quick: { phases: [["pulling_image", 0.3]], downloadDelaySeconds: 0.1, download: [[0.4, 100]] },
  slow: { phases: [["pulling_image", 6]], downloadDelaySeconds: 1, download: [[3, 100]] },
};
const BAD_BOOTS = {
  fails: { failure: "No CUDA driver" },
  "is unhealthy": { workerStatus: "unhealthy" },
  "is misplaced": { placement: { region: "us-east" } },
};
const FAULTS = [
  { status: 429, headers: { "retry-after": "2" } },
  { status: 429 },
  { status: 503, body: "<html>Unavailable</html>" },
  { breaks: "reset" },
  { afterEffect: true, status: 500 },
  { afterEffect: true, breaks: "reset" },
  { afterEffect: true, status: 200, body: '{"id": "cut sho' },
  { afterEffect: true, status: 200, body: { garbled: true } },
];

/** Everything that a sequence's commands meet: the stack's backend, and a Pendra at which things go wrong. */
export class World {
  /** While it is set, nothing new goes wrong. */
  isCalm = false;
  /** What goes wrong with the running command's new GPUs, and how many it has rented. */
  boots;
  onPost;
  /** The rentals that get a 404 at first. */
  private unlisted = [];
  /** `{ busySlots, model }`, which has been steady for an hour whenever the usage log is read. */
  load;

  constructor(scenario, count, trace) {
    const { seed, listLagMs, readsWorkers } = scenario;
    this.scenario = scenario;
    this.count = count;
    this.clock = new VirtualClock(seed);
    this.random = seededRandom(seed + 1);
    const began = this.clock.now();
    this.trace = trace && ((text) => trace(`${((this.clock.now() - began) / 1000).toFixed(2)} ${text}`));
    this.pendra = new SimulatedPendra({
      speed: 1,
      now: this.clock.now,
      listLagMs,
      forgetWorkersAfterMs: scenario.forgetsWorkers ? 60_000 : undefined,
      boot: scenario.bootsSlowly ? BOOTS.slow : BOOTS.quick,
      keys: { [SIMULATOR_KEY]: readsWorkers ? {} : { permissions: ["gpu_rental"] } },
    });
    this.send = inMemoryTransport(this.pendra);
    this.stack = new StackState(this.clock, scenario.backend);
    this.ledger = new Ledger(this.pendra, scenario);
    this.judge = new Judge(this);
  }

  pass(ms) {
    return this.clock.run(this.clock.sleep(ms));
  }

  /** For a command of the package's own. */
  connect() {
    const transport = this.transport({ isAlive: true }, {});
    return new Connection(readSettings({ PENDRA_API_KEY: SIMULATOR_KEY }), this.clock, transport);
  }

  /** A request that a process has sent arrives even if the process dies, but a dead one gets no reply. */
  transport(process, command) {
    const { clock } = this;
    return (request) =>
      new Promise((resolve) => {
        if (!process.isAlive) return;
        clock.after(ONE_WAY_MS, () => {
          const reply = this.answer(request, command);
          reply.catch(() => undefined);
          clock.after(ONE_WAY_MS, () => process.isAlive && resolve(reply));
        });
      });
  }

  /** Someone else rents the same thing as the stack does. */
  rentTwin() {
    const { pendra } = this;
    const name = this.random() < 0.5 ? "label" : `label-${10_000_000 + pendra.records.length}`;
    const id = pendra.rent({ ...ORDER, name });
    this.ledger.theirs.add(id);
    this.count("twins");
    this.trace?.(`someone else rents ${id}`);
  }

  afflict(id, { trouble, forMs }) {
    if (!id || this.isCalm) return;
    const { pendra, ledger } = this;
    const { workerId } = ledger.rental(id);
    this.trace?.(`${id} ${trouble}`);
    this.count(`troubles: ${trouble}`);
    ledger.change(id, () => {
      if (trouble === "is stopped") pendra.stop(id);
      else if (trouble === "is forgotten") pendra.forget(id);
      else if (trouble === "loses its model") pendra.setWorkerModels(workerId, []);
      else pendra.setWorkerStatus(workerId, trouble);
    });
    if (forMs !== undefined) this.clock.after(forMs, () => this.isCalm || this.heal(id));
  }

  heal(id) {
    const { pendra, ledger } = this;
    if (!ledger.isSick(id)) return;
    const { workerId } = ledger.rental(id);
    this.trace?.(`${id} comes back`);
    this.count("workers that come back");
    ledger.change(id, () => {
      pendra.setWorkerStatus(workerId, "healthy");
      pendra.setWorkerModels(workerId);
    });
  }

  private answer(request, command) {
    const { pendra, clock, random } = this;
    const { method, path } = request;
    const logged = pendra.usage.length;
    if (path.startsWith("/usage/logs") && !path.includes("worker_id")) this.logLoad();
    const fault = this.faultFor(path);
    if (fault) pendra.inject({ on: "*", ...fault });
    if (method === "POST" && fault && fault.status !== 429) {
      this.count("unanswered POSTs");
      if (random() < 0.3) clock.after(random() < 0.5 ? 0 : 2500, () => this.rentTwin());
    }
    if (method !== "GET") this.trace?.(`  ${method} ${path} ${fault ? JSON.stringify(fault) : ""}`);
    if (method === "DELETE" && (!fault || fault.afterEffect)) this.judge.onStopping(path.split("/").at(-1));
    const before = pendra.records.length;
    const reply = this.send(request);
    pendra.requests.length = 0;
    pendra.usage.length = logged;
    if (fault) pendra.clearFaults();
    if (pendra.records.length > before) this.afterRenting(pendra.records.at(-1), command);
    return reply;
  }

  /** Few and long requests keep the log short. Their worker has gone, so they keep no GPU busy or from expiring. */
  private logLoad() {
    const { busySlots = 0, model } = this.load ?? {};
    for (const agoMs of [40 * 60_000, 20 * 60_000, 0])
      this.pendra.logRequests("wrk-gone", busySlots, model, {
        created_at: new Date(this.clock.now() - agoMs).toISOString(),
        request_duration_ms: 20 * 60_000,
      });
  }

  private faultFor(path) {
    const { faultRate, notFoundForMs } = this.scenario;
    if (this.isCalm) return undefined;
    const isYoung = ({ id, createdAt }) => this.clock.now() - createdAt < notFoundForMs && path.includes(id);
    if (this.unlisted.some(isYoung)) return { status: 404 };
    const fault = this.random() < faultRate ? FAULTS[Math.floor(this.random() * FAULTS.length)] : undefined;
    // An audit record has no fixed fields, so any object is one. "is misplaced" tries a record that doesn't fit.
    return fault?.body?.garbled && path.endsWith("/audit") ? undefined : fault;
  }

  private afterRenting(record, command) {
    const { nth, fault } = this.boots ?? {};
    const isHit = this.boots && (this.boots.rented++ === nth || nth === "all");
    if (!this.isCalm) this.unlisted.push(record);
    this.count("rentals");
    this.trace?.(`  rented ${record.id} as ${record.name} ${isHit ? JSON.stringify(fault) : ""}`);
    this.judge.onRented(record, command.engineEndedAt);
    if (isHit && fault.trouble) this.clock.after(fault.afterMs, () => this.afflict(record.id, fault));
    else if (isHit) Object.assign(record.boot, BAD_BOOTS[fault]);
    this.onPost?.();
  }
}
