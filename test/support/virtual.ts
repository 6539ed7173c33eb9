import { describeMistakes } from "../../provider/base/validation";
import { READINESS_TYPE, RENTAL_TYPE } from "./entry-types";
import { unwrapSecrets } from "../../provider/component/values";
import { NO_PEERS } from "../../provider/engine/peers";
import { operationsOf } from "../../provider/lifecycle/operations";
import { Run } from "../../provider/lifecycle/run";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { SimulatedPendra } from "../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { VirtualClock } from "../../scripts/virtual-clock";
import { L4 } from "./pendra";

export const urn = (name, type = RENTAL_TYPE) => `urn:pulumi:dev::test::${type}::${name}`;

/** Pendra at its real pace, with a 50 ms round trip, in virtual time. */
export function virtualPendra(options = {}) {
  const clock = new VirtualClock();
  const pendra = new SimulatedPendra({ speed: 1, now: clock.now, ...options });
  /** What `pulumi stack export` and `pulumi stack history` show. Entries join it as they are created. */
  const stack = { resources: [], pendingCreates: [], history: [] };
  const backend = {
    exportStack: async () => structuredClone(stack),
    history: async () => stack.history,
    listStacks: async () => ["dev"],
  };

  /** One provider process. Its methods let time pass until they are done. */
  const newRun = ({ env = {}, configKey, transport = inMemoryTransport(pendra) } = {}) => {
    const logs = { progress: [], info: [], warn: [] };
    const engine = {
      alive: true,
      log: (level, _, text) => logs[level].push(text),
      flush: async () => {},
      isAlive: async () => engine.alive,
    };
    const controller = new AbortController();
    const run = new Run({
      engine,
      backend,
      peers: NO_PEERS,
      env: { PENDRA_API_KEY: SIMULATOR_KEY, ...env },
      configKey,
      signal: controller.signal,
      clock,
      transport: clock.delayed(transport, 50),
    });
    const rental = operationsOf(run, "rental");
    const readiness = operationsOf(run, "wait");

    const check = ({ resource = "gpu", declaration, options, ...args } = {}, olds = {}) =>
      rental.check({
        urn: urn(resource),
        olds,
        news: { ...L4, ...args },
        declaration: { stack: "dev", isUpdate: true, options, ...declaration },
      });
    const record = (type, resource, inputs, { id, outputs }) => {
      stack.resources.push({ urn: urn(resource, type), type, id, inputs, outputs });
      const outs = unwrapSecrets(outputs);
      return { id, resource, outs, workerId: outs.__pendra.workerId };
    };
    const create = async (args = {}) => {
      const { resource = "gpu" } = args;
      const { inputs, failures } = await check(args);
      if (failures.length > 0) throw new Error(failures[0].reason);
      return record(RENTAL_TYPE, resource, inputs, await rental.create({ urn: urn(resource), inputs }));
    };
    const change = async ({ id, outs, resource }, args) => ({
      urn: urn(args?.resource ?? resource),
      id,
      outputs: outs,
      inputs: (await check({ resource, ...args }, outs)).inputs,
    });
    const compared = new Map();
    const compare = async (gpu, args) => {
      compared.set(gpu.id, await change(gpu, args));
      return rental.diff(compared.get(gpu.id));
    };
    const waitFor = async ({ id, resource }) => {
      const request = { urn: urn(resource, READINESS_TYPE), inputs: { rentalId: id } };
      return record(READINESS_TYPE, resource, request.inputs, await readiness.create(request)).outs;
    };

    return {
      run,
      logs,
      engine,
      controller,
      rental,
      readiness,
      checked: async (args) => (await clock.run(check(args))).inputs,
      check: async (args) => describeMistakes((await clock.run(check(args))).failures),
      create: (args) => clock.run(create(args)),
      createAll: (list) => clock.run(Promise.allSettled(list.map(create))),
      wait: (created) => clock.run(waitFor(created)),
      waitAll: (list) => clock.run(Promise.all(list.map(waitFor))),
      async up(args) {
        const created = await this.create(args);
        return { ...created, ready: await this.wait(created) };
      },
      diff: (gpu, args) => clock.run(compare(gpu, args)),
      /** As a refresh calls it, with no check before. */
      diffAlone: ({ id, outs, resource }) =>
        clock.run(rental.diff({ urn: urn(resource), id, outputs: outs, inputs: outs })),
      /** With the inputs that its diff had. */
      update: (gpu) => clock.run(rental.update(compared.get(gpu.id))),
      read: ({ id, outs }) => clock.run(rental.read({ id, outputs: outs })),
      readWait: async ({ id, ready }) => (await clock.run(readiness.read({ id, outputs: ready })))?.outputs,
      delete: ({ id, outs }) => clock.run(rental.delete({ id, outputs: outs })),
    };
  };
  return {
    clock,
    pendra,
    stack,
    backend,
    newRun,
    provider: newRun(),
    pass: (ms) => clock.run(clock.sleep(ms)),
  };
}

/** The same, with one GPU that serves. */
export async function serving(args, options) {
  const world = virtualPendra(options);
  return { ...world, gpu: await world.provider.up(args) };
}
