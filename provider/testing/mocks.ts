import { setImmediate as yieldTurn } from "node:timers/promises";
import type * as pulumi from "@pulumi/pulumi";
import type { Clock } from "../base/clock";
import { attempt, PendraError } from "../base/errors";
import { describeMistakes } from "../base/validation";
import type { Declaration } from "../component/declaration";
import { kindOf, TOKEN_PREFIX } from "../component/names";
import { type Properties, unwrapSecrets } from "../component/values";
import { NO_PEERS } from "../engine/peers";
import { operationsOf } from "../lifecycle/operations";
import { Run, type RunOptions } from "../lifecycle/run";
import { fleetSize } from "../lifecycle/size";
import { runQuery } from "../queries";
import { inMemoryTransport } from "./in-memory";
import { SimulatedPendra } from "./simulator/pendra";
import { SIMULATOR_KEY, type WorldOptions } from "./simulator/world";

type Stock = Pick<WorldOptions, "catalogue" | "models" | "plan" | "monthlyBudgetGbp">;

export interface PendraMocksOptions extends Stock {
  /** Mocks for everything that isn't Pendra's. By default, a resource's outputs are its inputs. */
  fallback?: pulumi.runtime.Mocks;
}

export interface PendraMocks extends pulumi.runtime.Mocks {
  /** What the mocks answer from. Its ledger shows what the program rented. */
  readonly pendra: SimulatedPendra;
}

/** There is no engine to log to, no state to read and no other provider. */
const ALONE: Pick<RunOptions, "engine" | "backend" | "peers"> = {
  engine: { log() {}, isAlive: async () => true },
  backend: {
    exportStack: async () => ({ resources: [], pendingCreates: [] }),
    history: async () => [],
    listStacks: async () => [],
  },
  peers: NO_PEERS,
};

/**
 * Mocks for `pulumi.runtime.setMocks`. They run the provider's real rules against a simulator in memory, with
 * no key, network or waiting, so a GPU is chosen, and a mistake refused, just as in a real preview.
 */
export function pendraMocks({ fallback, ...options }: PendraMocksOptions = {}): PendraMocks {
  const clock = skippingClock();
  const boot = { phases: [], download: [] };
  const pendra = new SimulatedPendra({ ...options, now: clock.now, rentIntervalSeconds: 0, boot });
  const env = { PENDRA_API_KEY: SIMULATOR_KEY, PENDRA_RENT_INTERVAL_SECONDS: "0" };
  const transport = inMemoryTransport(pendra);
  const run = new Run({ ...ALONE, env, clock, transport, signal: new AbortController().signal });

  return {
    pendra,
    async newResource(args) {
      const kind = kindOf(args.type);
      if (!kind)
        return fallback?.newResource(args) ?? { id: `${args.name}-id`, state: args.inputs as object };
      // The engine unwraps secrets for a provider, but Pulumi's mocks get them wrapped.
      const { __pendra, ...news } = unwrapSecrets(args.inputs) as Properties;
      const { urn, ...declared } = __pendra as Declaration & { urn: string };
      const operations = operationsOf(run, kind === "size" ? fleetSize : kind);
      const declaration = { ...declared, isUpdate: true };
      const { inputs, failures } = await operations.check({ urn, olds: {}, news, declaration });
      if (failures.length > 0) throw new PendraError(describeMistakes(failures));
      const { id, outputs } = await operations.create({ urn, inputs });
      return { id, state: outputs };
    },
    async call(args) {
      if (!args.token.startsWith(TOKEN_PREFIX))
        return fallback ? fallback.call(args) : (args.inputs as object);
      const result = await attempt(runQuery(args.token, args.inputs, () => run.connection));
      // The SDK takes a failed call for a gRPC error, and keeps only its details.
      if (result instanceof PendraError) throw Object.assign(result, { details: result.message });
      return { result };
    },
  };
}

/** Jumps to the end of each sleep. */
function skippingClock(): Clock & { now: () => number } {
  let time = Date.now();
  return {
    now: () => time,
    async sleep(ms) {
      const wakesAt = time + ms;
      await yieldTurn();
      time = Math.max(time, wakesAt);
    },
    random: () => 0.5,
  };
}
