import assert from "node:assert/strict";
import { findExpired, stopExpired } from "../../../provider/actions/reap";
import { Client } from "../../../provider/api/client";
import { readSettings } from "../../../provider/api/settings";
import { attempt } from "../../../provider/base/errors";
import { RENTAL_TYPE } from "../../../provider/component/names";
import { Connection } from "../../../provider/core/connection";
import { stopRental } from "../../../provider/core/stopping/stop";
import { ourPendingCreates, rentalEntries } from "../../../provider/state/entries";
import { inMemoryTransport } from "../../../provider/testing/in-memory";
import { SimulatedPendra } from "../../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../../provider/testing/simulator/world";
import { seededRandom, VirtualClock } from "../../../scripts/virtual-clock";
import { L4, RENTAL_ONLY } from "../pendra";
import { urn } from "../virtual";
import { Judge } from "./judge";
import { ModelEngine } from "./model-engine";
import { Program } from "./program";
import { FAULTS } from "./scenarios";

const BOOT = { phases: [["pulling_image", 2]], downloadDelaySeconds: 0.5, download: [[1, 100]] };
const BAD_BOOTS = {
  fails: { failure: "No CUDA driver" },
  "is unhealthy": { workerStatus: "unhealthy" },
  "is misplaced": { placement: { region: "us-east" } },
};
const SILENT = { progress() {}, info() {}, warn() {} };

/** Plays one scenario, and throws if the promise is broken. `count` tallies what it reached. */
export async function play(scenario, count) {
  const { steps, listLagMs, notFoundForMs, readsWorkers, maxSurge, ending, seed } = scenario;
  let { faultRate } = scenario;
  const clock = new VirtualClock(seed);
  const random = seededRandom(seed + 1);
  const pendra = new SimulatedPendra({
    speed: 1,
    now: clock.now,
    listLagMs,
    boot: BOOT,
    ...(!readsWorkers && RENTAL_ONLY),
  });
  const send = inMemoryTransport(pendra);
  const judge = new Judge(pendra, () => engine, scenario);
  const program = new Program(maxSurge, (name) =>
    engine.resources.some((entry) => entry.urn.endsWith(`::${name}`)),
  );
  let nextBoot, onPost;

  const rentTwin = () => {
    count("twins");
    judge.theirs.add(
      pendra.rent({ ...L4, name: random() < 0.5 ? "label" : `label-${10_000_000 + pendra.records.length}` }),
    );
  };
  const fail = (id, how) => {
    if (!judge.failedAt.has(id)) judge.failedAt.set(id, clock.now());
    if (how === "go offline") pendra.setWorkerStatus(judge.entryOf(id).workerId, "offline");
    else pendra[how](id);
  };
  const afterRenting = (record, life) => {
    count("rentals");
    judge.onRented(record, life);
    Object.assign(record.boot, BAD_BOOTS[nextBoot]);
    const how = { "dies once ready": "stop", "goes offline once ready": "go offline" }[nextBoot];
    if (how)
      void clock
        .sleep(4000 + random() * 60_000)
        .then(() => faultRate !== undefined && (count("successors that die"), fail(record.id, how)));
    nextBoot = undefined;
    onPost?.();
  };

  const transportFor = (life) => (request) => {
    const isYoung = pendra.records.some(
      ({ id, createdAt }) => clock.now() - createdAt < notFoundForMs && request.path.includes(id),
    );
    const fault = isYoung
      ? { status: 404 }
      : random() < faultRate && FAULTS[Math.floor(random() * FAULTS.length)];
    if (fault) pendra.inject({ on: "*", ...fault });
    if (request.method === "POST" && fault && fault.status !== 429) {
      count("unanswered POSTs");
      // Someone else rents the same thing, during the request or just after.
      if (random() < 0.3) void clock.sleep(random() < 0.5 ? 0 : 2500).then(rentTwin);
    }
    if (request.method === "DELETE" && (!fault || fault.afterEffect))
      judge.onStopping(request.path.split("/").at(-1));
    const before = pendra.records.length;
    const reply = send(request);
    pendra.requests.length = 0;
    pendra.clearFaults();
    if (pendra.records.length > before) afterRenting(pendra.records.at(-1), life);
    return reply;
  };
  const momentOf = ({ afterMs, inPost }) =>
    inPost ? new Promise((resolve) => (onPost = resolve)) : clock.sleep(afterMs);
  const engine = new ModelEngine(clock, {
    transportFor,
    momentOf,
    onRecorded: (entry) => judge.onRecorded(entry),
  });

  const connect = () =>
    new Connection(
      new Client(
        readSettings({ PENDRA_API_KEY: SIMULATOR_KEY }),
        clock,
        clock.delayed(transportFor({ engine: true }), 50),
      ),
    );
  const commands = {
    refresh: ({ crash }) => engine.refresh(crash),
    destroy: ({ crash }) => engine.destroy(crash),
    async recover() {
      const connection = connect();
      const pending = ourPendingCreates(engine.deployment);
      const plan = await clock.run(planRecovery(connection, engine.deployment, engine.history, SILENT));
      for (const [index, { action, rental }] of plan.entries()) {
        const result =
          action === "stop" &&
          (await clock.run(
            attempt(stopRental(connection, { ...rental, seenBy: connection.client.identity })),
          ));
        if (action === "stop") count("stops by recover");
        if (action !== "leave" && !(result instanceof Error))
          engine.pendingCreates = engine.pendingCreates.filter((other) => other !== pending[index]);
      }
    },
    async reap() {
      const connection = connect();
      const { expired } = await clock.run(findExpired(connection, rentalEntries(engine.deployment)));
      for (const gpu of expired)
        await clock
          .run(attempt(stopExpired(connection, gpu, async () => rentalEntries(engine.deployment), SILENT)))
          .then(() => count("stops by reap"));
    },
    up({ skips, replaces, boot, ...how }) {
      const { gpus } = program;
      const [skipped, replaced] = [skips, replaces].map((index) => gpus[index % gpus.length]?.name);
      nextBoot = boot;
      return engine.up(gpus, {
        ...how,
        skipped,
        replaced,
        continueOnError: how.continueOnError || Boolean(skipped),
      });
    },
  };
  const run = async (kind, step = {}) => {
    const waits = engine.resources.filter(({ type }) => type !== RENTAL_TYPE).map(({ id }) => id);
    judge.command = { kind, startedAt: clock.now(), waits, program: program.gpus };
    const result = await commands[kind](step);
    onPost = undefined;
    if (result?.crashed) count(step.crash.inPost ? "kills in a POST" : "other kills");
    await clock.run(clock.sleep(3000));
    assert.deepEqual([...judge.violations, ...engine.bugs], []);
    return result;
  };

  const heldEntries = () =>
    engine.resources.filter(({ type, id }) => type === RENTAL_TYPE && judge.entryOf(id));
  const hasEnded = (id) => ["stopped", "failed"].includes(judge.entryOf(id).status);
  const act = ({ does, which }) => {
    const { id } = heldEntries()[which % heldEntries().length] ?? {};
    if (does === "rent a twin") return rentTwin();
    if (!id) return;
    if (does === "serve a request")
      return (judge.lastRequestAt.set(id, clock.now()), pendra.logRequests(judge.entryOf(id).workerId));
    if (does !== "remove from the state") return fail(id, does);
    // As with `pulumi state delete`, after an `up` that has succeeded. From then on the rental is someone else's.
    if (engine.history.at(-1)?.result !== "succeeded" || !lastUpPassed) return;
    const names = judge.holdersOf(id).map((entry) => entry.urn);
    engine.resources = engine.resources.filter((entry) => !names.includes(entry.rentalUrn ?? entry.urn));
    judge.theirs.add(id);
    count("removals from the state");
  };

  let lastUpPassed = false;
  for (const step of steps) {
    if (step.isLater) await clock.run(clock.sleep(20 * 60_000));
    if (step.does in commands) {
      await run(step.does, step);
    } else if (!("continueOnError" in step)) {
      act(step);
    } else {
      const adoptable = [
        ...judge.theirs,
        ...heldEntries()
          .filter(({ parent }) => !parent)
          .map(({ id }) => id),
      ].filter((id) => !hasEnded(id) && !judge.entryOf(id).name.startsWith("fleet"));
      // expireWhenIdle is refused at once with a key that can't read usage.
      const expiry = readsWorkers ? step.expiry : step.expiry && "expireAfter";
      program.edit(
        { ...step, expiry },
        {
          adoptable,
          idOf: ({ name }) => heldEntries().find((entry) => entry.urn === urn(name) && !entry.delete)?.id,
        },
      );
      program.dropAdoptions(hasEnded);
      count(step.does);
      lastUpPassed = (await run("up", step)).passed;
    }
  }

  // The faults end, and Pendra's lists catch up.
  faultRate = nextBoot = undefined;
  await clock.run(clock.sleep(120_000));
  const lost = () =>
    judge
      .ourLive()
      .filter(({ id }) => judge.holdersOf(id).length === 0)
      .map(({ id }) => id);
  if (!readsWorkers) return void (await run("destroy"));
  if (lost().length > 0) count("sequences that had lost a GPU");

  // With no GPU in the program or the state, an `up` never starts the provider.
  if (ending === "up" && program.gpus.length + engine.resources.length > 0) {
    for (const { id, workerId } of judge.ourLive()) {
      pendra.setWorkerStatus(workerId, "healthy");
      judge.failedAt.delete(id);
    }
    program.dropAdoptions(() => true);
    await run("up");
    assert.deepEqual(lost(), [], `a GPU is lost after a fault-free up: ${engine.lastError?.message}`);
  } else {
    await run("recover");
  }
  assert((await run("destroy")).passed, engine.lastError?.message);
  assert.deepEqual(judge.ourLive(), [], "a GPU bills after destroy");
}
