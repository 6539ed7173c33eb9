import { Client } from "../../provider/api/client";
import { operations } from "../../provider/lifecycle/operations";
import { Run } from "../../provider/lifecycle/run";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { SimulatedPendra } from "../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { VirtualClock } from "../../scripts/virtual-clock";
import { L4 } from "./routes";

export const urn = (name) => `urn:pulumi:dev::test::pulumi-nodejs:dynamic/pendra:RentedGpu::${name}`;

/** Pendra at its real pace, with a 50 ms round trip, in virtual time. */
export function virtualPendra(options = {}) {
  const clock = new VirtualClock();
  const pendra = new SimulatedPendra({ speed: 1, now: clock.now, ...options });

  /** One provider process. Its methods let time pass until they are done. */
  const newRun = ({ env = {}, configKey, transport = inMemoryTransport(pendra) } = {}) => {
    const logs = { progress: [], info: [], warn: [] };
    const engine = {
      alive: true,
      log: (level, _, text) => logs[level].push(text),
      flush: async () => {},
      isAlive: async () => engine.alive,
    };
    const connect = (settings) => new Client(settings, clock, clock.delayed(transport, 50));
    const run = new Run({ engine, env: { PENDRA_API_KEY: SIMULATOR_KEY, ...env }, configKey, connect });
    const rental = operations.RentedGpu;
    const inputs = ({ resource = "gpu", context, ...args } = {}) => ({
      ...L4,
      ...args,
      pendra: { resourceUrn: urn(resource), ...context },
    });
    const waitFor = ({ id, outs }, args) =>
      operations.Readiness.create(run, { ...outs, rentalId: id, pendra: inputs(args).pendra });

    return {
      run,
      logs,
      engine,
      inputs,
      check: async (args) =>
        (await clock.run(rental.check(run, {}, inputs(args)))).failures.map(({ reason }) => reason).join(" "),
      create: (args) => clock.run(rental.create(run, inputs(args))),
      createAll: (list) =>
        clock.run(Promise.allSettled(list.map((args) => rental.create(run, inputs(args))))),
      wait: async (created, args) => (await clock.run(waitFor(created, args))).outs,
      waitAll: (list) => clock.run(Promise.all(list.map((created) => waitFor(created)))),
      async up(args) {
        const created = await this.create(args);
        return { ...created, ready: await this.wait(created, args) };
      },
      async diff({ id, outs }, args) {
        await clock.run(rental.check(run, outs, inputs(args)));
        return clock.run(rental.diff(run, id, outs, inputs(args)));
      },
      /** As a refresh calls it, with no check before. */
      diffAlone: ({ id, outs }, args) => clock.run(rental.diff(run, id, outs, inputs(args))),
      update: ({ id, outs }, args) => clock.run(rental.update(run, id, outs, inputs(args))),
      read: ({ id, outs }) => clock.run(rental.read(run, id, outs)),
      delete: ({ id, outs }) => clock.run(rental.delete(run, id, outs)),
    };
  };
  return { clock, pendra, newRun, provider: newRun(), pass: (ms) => clock.run(clock.sleep(ms)) };
}
