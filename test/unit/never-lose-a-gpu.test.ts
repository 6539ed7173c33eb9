import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { SimulatedPendra } from "../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { seededRandom, VirtualClock } from "../../scripts/virtual-clock";
import { ModelEngine } from "../support/model-engine";
import { L4 } from "../support/routes";

const SEQUENCES = Number(process.env.SEQUENCES ?? 1000);
const SEED = Number(process.env.SEED ?? 20260909);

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

const name = fc.constantFrom("a", "b", "c");
const crash = fc.option(
  fc.record({ afterMs: fc.oneof(fc.nat(400), fc.nat(10_000), fc.nat(150_000)), cliOnly: fc.boolean() }),
  { nil: undefined, freq: 2 },
);
const how = { crash, continueOnError: fc.boolean(), bootFails: fc.nat(3).map((n) => n === 3) };
const step = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      does: fc.constant("create or replace"),
      names: fc.uniqueArray(name, { minLength: 1 }),
      ...how,
    }),
  },
  fc.record({ does: fc.constant("delete"), name, ...how }),
  fc.record({ does: fc.constant("up"), ...how }),
  fc.record({ does: fc.constantFrom("refresh", "destroy"), crash }),
  fc.record({ does: fc.constantFrom("outside stop", "outside forget"), name }),
  fc.record({ does: fc.constant("someone else rents") }),
);
const scenario = fc.record({
  steps: fc.array(step, { minLength: 2, maxLength: 7 }),
  faultRate: fc.constantFrom(0, 0.1, 0.3, 0.5),
  listLagMs: fc.constantFrom(0, 5000, 50_000),
  notFoundForMs: fc.constantFrom(0, 3000, 20_000),
  readsWorkers: fc.boolean(),
  seed: fc.integer(),
});

const seen = {
  rented: 0,
  crashes: 0,
  lostInFlight: 0,
  namedOnly: 0,
  unansweredPosts: 0,
  twins: 0,
  twinsStopped: 0,
};

async function play({ steps, faultRate, listLagMs, notFoundForMs, readsWorkers, seed }) {
  const clock = new VirtualClock(seed);
  const random = seededRandom(seed + 1);
  const boot = { phases: [["pulling_image", 2]], downloadDelaySeconds: 0.5, download: [[1, 100]] };
  const keys = { [SIMULATOR_KEY]: readsWorkers ? {} : { permissions: ["gpu_rental"] } };
  const pendra = new SimulatedPendra({ speed: 1, now: clock.now, listLagMs, boot, keys });
  const send = inMemoryTransport(pendra);
  const theirs = new Set();
  const excused = new Set();
  const violations = [];
  const unansweredAt = [];
  const someoneElseRents = () => theirs.add(pendra.rent(L4));

  const transportFor = (life) => (request) => {
    const isPost = request.method === "POST";
    const isYoung = pendra.records.some(
      ({ id, createdAt }) => request.path.includes(id) && clock.now() - createdAt < notFoundForMs,
    );
    const fault = isYoung
      ? { status: 404 }
      : random() < faultRate && FAULTS[Math.floor(random() * FAULTS.length)];
    if (fault) pendra.inject({ on: "*", ...fault });
    if (isPost && fault && fault.status !== 429) {
      seen.unansweredPosts++;
      unansweredAt.push(clock.now());
      // Someone else rents the same thing, during the request or just after.
      if (random() < 0.3) {
        seen.twins++;
        void clock.sleep(random() < 0.5 ? 0 : 2500).then(someoneElseRents);
      }
    }
    const before = pendra.records.length;
    const reply = send(request);
    if (pendra.records.length > before) {
      const { id, name } = pendra.records.at(-1);
      if (life.rented.has(name)) violations.push(`one create of ${name} rented twice`);
      life.rented.set(name, id);
      // A POST that was already on its way may arrive after the crash, but no later one may be sent.
      if (!life.engine && clock.now() - life.endedAt > 25)
        violations.push("rented after the engine had died");
      if (!life.engine) excused.add(id);
    }
    return reply;
  };
  const entryOf = (id) => pendra.ledger().find((entry) => entry.id === id);
  const engine = new ModelEngine(
    clock,
    transportFor,
    (id) => entryOf(id).readyAt || violations.push(`${id} was called ready too soon`),
  );
  const isServing = (name) =>
    engine.state.some(
      (entry) =>
        entry.name === name &&
        entry.kind === "RentedGpu" &&
        entryOf(entry.id).readyAt &&
        !entryOf(entry.id).stoppedAt,
    );

  // The other documented exception. Timestamps are in whole seconds, so only its worker's name tells a twin from ours.
  const passesForOurs = (id) =>
    (!readsWorkers || pendra.records.find((record) => record.id === id).boot.failure) &&
    unansweredAt.some((at) => Math.abs(at - entryOf(id).createdAt) < 2000);

  const expectPromiseKept = () => {
    assert.deepEqual([...violations, ...engine.bugs], []);
    for (const { id, stoppedAt } of pendra.ledger()) {
      if (theirs.has(id) && !passesForOurs(id))
        assert.equal(stoppedAt, undefined, "someone else's rental was stopped");
      if (theirs.has(id) || stoppedAt || excused.has(id)) continue;
      const isInState = engine.state.some((entry) => entry.kind === "RentedGpu" && entry.id === id);
      assert(
        isInState || engine.errors.some((message) => message.includes(id)),
        "a billing rental is neither in the state nor named",
      );
    }
  };

  const program = {};
  let generation = 0;
  for (const step of steps) {
    let result;
    if (step.does === "someone else rents") someoneElseRents();
    else if (step.does === "refresh" || step.does === "destroy") result = await engine[step.does](step.crash);
    else if (step.does.startsWith("outside")) {
      const id = engine.current("RentedGpu", step.name)?.id;
      if (id) pendra[step.does.slice("outside ".length)](id);
    } else {
      for (const name of step.names ?? []) program[name] = { ...L4, name, generation: ++generation };
      if (step.does === "delete") delete program[step.name];
      if (step.bootFails) pendra.nextBoot({ failure: "No CUDA driver" });
      const served = Object.keys(program).filter(
        (name) => engine.current("Readiness", name) && isServing(name),
      );
      result = await engine.up(program, step);
      for (const name of served) assert(isServing(name), `${name} was left with no GPU that serves`);
    }
    if (result) result.life.endedAt = clock.now();
    for (const id of result?.inFlight ?? []) excused.add(id);
    if (result?.crashed) seen.crashes++;
    await clock.run(clock.sleep(3000));
    expectPromiseKept();
  }

  // Once the faults are over, a destroy must pass, and leave only what was named or lost in flight.
  faultRate = 0;
  await clock.run(clock.sleep(400_000));
  assert((await engine.destroy()).passed, engine.errors.at(-1));
  expectPromiseKept();
  const left = pendra.billing().filter(({ id }) => !theirs.has(id));
  seen.twinsStopped += [...theirs].filter((id) => entryOf(id).stoppedAt).length;
  seen.rented += pendra.records.length - theirs.size;
  seen.lostInFlight += left.filter(({ id }) => excused.has(id)).length;
  seen.namedOnly += left.filter(({ id }) => !excused.has(id)).length;
}

test(
  `no GPU is lost, stolen or rented twice in ${SEQUENCES} sequences of commands and faults`,
  { timeout: SEQUENCES * 200 },
  async () => {
    await fc.assert(fc.asyncProperty(scenario, play), {
      seed: SEED,
      numRuns: SEQUENCES,
      includeErrorInReport: true,
    });
    console.log(`Seed ${SEED}:`, seen);
    // The property is worth something only if the sequences reach the hard cases.
    expect(Math.min(seen.crashes, seen.unansweredPosts, seen.rented / 10)).toBeGreaterThan(SEQUENCES / 10);
  },
);
