import { readSettings } from "../../provider/api/settings";
import { scalingIn } from "../../provider/cli/stacks/fleets";
import { FLEET_TYPE } from "../../provider/component/names";
import { Connection } from "../../provider/core/connection";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { SimulatedPendra } from "../../provider/testing/simulator/pendra";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import { RENTAL_TYPE } from "./entry-types";
import { VirtualClock } from "../../scripts/virtual-clock";
import { L4 } from "./pendra";

export const HOUR = 3_600_000;

/** Several stacks on one simulated Pendra, in virtual time, as the command sees them. */
export function organisation(options = {}) {
  const clock = new VirtualClock();
  const pendra = new SimulatedPendra({ speed: 1, now: clock.now, ...options });
  const stacks = new Map();
  let claims = 0;

  const stack = (name) => {
    if (!stacks.has(name)) stacks.set(name, { name, resources: [], pendingCreates: [] });
    return stacks.get(name);
  };
  const urn = (name, resource) =>
    `urn:pulumi:${name.split("/").reverse().join("::")}::${RENTAL_TYPE}::${resource}`;

  /** Rents a GPU under its default name, and gives the stack its entry. */
  const rent = (name, resource, args = {}, fields = {}) => {
    const claim = (++claims).toString(16).padStart(8, "0");
    const workerName = `${args.name ?? `${name.replace("/", "-")}-${resource}`}-${claim}`;
    const inputs = { ...L4, ...args };
    const id = pendra.rent({ ...inputs, name: workerName });
    const outputs = { ...inputs, formatVersion: 2, __pendra: { claim, workerName } };
    const entry = { urn: urn(name, resource), type: RENTAL_TYPE, id, inputs, outputs, ...fields };
    stack(name).resources.push(entry);
    return entry;
  };
  /** The same for a fleet, and returns its members' entries. */
  const fleet = (name, resource, size, { scale, ...args } = {}) => {
    const parent = urn(name, resource).replace(RENTAL_TYPE, FLEET_TYPE);
    const entries = Array.from({ length: size }, (_, index) =>
      rent(name, `${resource}-${index}`, args, { parent, urn: memberUrn(name, `${resource}-${index}`) }),
    );
    (stack(name).fleets ??= []).push({
      urn: parent,
      entries,
      scaling: scale && scalingIn({ inputs: { ...L4, ...args, scale } }),
    });
    return entries;
  };
  const memberUrn = (name, resource) =>
    urn(name, resource).replace(RENTAL_TYPE, `${FLEET_TYPE}$$${RENTAL_TYPE}`);
  /** Takes an entry out of its stack, and leaves its rental running. */
  const forget = (entry) => {
    for (const one of stacks.values()) one.resources = one.resources.filter((other) => other !== entry);
    return entry;
  };

  return {
    clock,
    pendra,
    stacks,
    stack,
    urn,
    rent,
    fleet,
    memberUrn,
    forget,
    remove: (entry) => pendra.stop(forget(entry).id, "api"),
    /** Leaves an entry as a kill during its create would. */
    lose(name, entry) {
      const seenBy = { baseUrl: "", keyFingerprint: "" };
      const __claim = { id: entry.outputs.__pendra.claim, at: clock.now(), seenBy };
      stack(name).pendingCreates.push({
        ...forget(entry),
        id: undefined,
        inputs: { ...entry.inputs, __claim },
      });
      return entry;
    },
    workerOf: ({ id }) => pendra.ledger().find((rental) => rental.id === id).workerId,
    pass: (ms) => clock.run(clock.sleep(ms)),
    /** Runs `work` as one command would, with a connection of its own. */
    run(work) {
      const settings = readSettings({ PENDRA_API_KEY: SIMULATOR_KEY });
      const connection = new Connection(settings, clock, inMemoryTransport(pendra));
      return clock.run(work(connection, async () => [...stacks.values()]));
    },
  };
}
