import type { Placement } from "../api/schemas/compute";
import { originOf } from "../api/settings";
import { READINESS_TYPE, RENTAL_TYPE } from "../component/names";
import type { RentedGpuArgs } from "./args";
import { baseUrl } from "./config";
import { type Constructed, declare, deferred, urnFor } from "./entry/declaration";
import { optionsOfEntry, refuseUnsafeOptions } from "./entry/options";
import { forwarder } from "./host/forwarder";
import { shortenStackTraces } from "./internals";
import * as pulumi from "./sdk";

const OUTPUTS = [
  "workerId",
  "workerName",
  "placement",
  "status",
  "gpuModelId",
  "gpuLabel",
  "tierLabel",
  "pricePerHourGbp",
  "createdAt",
  "startedAt",
  "expiresAt",
] as const satisfies (keyof RentedGpu)[];

/** The SDK makes an Output only for a name that is among the inputs. */
const seeds = (names: readonly string[]): pulumi.Inputs =>
  Object.fromEntries(names.map((name) => [name, undefined]));

class Rental extends pulumi.CustomResource {
  declare readonly tierId: pulumi.Output<string>;
  declare readonly models: pulumi.Output<string[]>;
}

/** These never reach the provider as inputs, so it can't refuse them as it does other unknown names. */
function refuseReservedInputs(name: string, args: Record<string, unknown>): void {
  const reserved = Object.keys(args).find(
    (input) => /^(id|urn|pendra|__.*)$/.test(input) && args[input] !== undefined,
  );
  if (!reserved) return;
  throw new pulumi.RunError(
    `"${name}" has no input named ${reserved}. To take over a running rental, use adoptId.`,
  );
}

/** Registers the entry that owns the money: its create is the POST, and its delete the stop. */
function registerRental(
  name: string,
  args: RentedGpuArgs,
  opts: pulumi.CustomResourceOptions,
): { rental: Rental; urn: Promise<string> } {
  const [constructed, setConstructed] = deferred<Constructed>();
  const rental = new Rental(
    RENTAL_TYPE,
    name,
    {
      ...seeds(["tierId"]),
      ...args,
      models: args.models ?? [],
      __pendra: declare("rental", args, opts, constructed),
      __provider: forwarder("RentedGpu"),
    },
    optionsOfEntry("rental", RENTAL_TYPE, opts),
  );
  const urn = urnFor(RENTAL_TYPE, name, opts);
  setConstructed({ resource: rental, urn, result: rental.tierId });
  return { rental, urn };
}

/**
 * A GPU rented from Pendra by the hour. It bills from the moment that its worker connects until it is deleted.
 * Its outputs resolve, and whatever depends on it starts, only when it runs and its models have downloaded.
 *
 * It is two entries in the stack's state: the rental, which is recorded as soon as Pendra accepts it, and the
 * wait for it to serve, which is this object. `id` is the rental's id.
 *
 * @example
 * const gpu = new pendra.RentedGpu("inference", { tierId: "uk_region", models: ["qwen3.5:4b"] });
 * export const workerId = gpu.workerId;
 */
export class RentedGpu extends pulumi.CustomResource {
  /** The id of the GPU's worker, as the usage and worker data sources know it. */
  declare readonly workerId: pulumi.Output<string>;
  /** The worker's name in Pendra's console: `name`, a dash and the rental's claim. Null if it isn't known; a refresh fills it in. */
  declare readonly workerName: pulumi.Output<string | null>;
  /** Pendra's audit record of where the GPU runs, under Pendra's own keys. Null if there is none yet; a refresh fills it in. */
  declare readonly placement: pulumi.Output<Placement | null>;
  /** `running`; `offline` while it bills and its worker is disconnected; or `stopped`, for a rental that is kept. */
  declare readonly status: pulumi.Output<string>;
  /** The GPU that was rented, out of those that were allowed. */
  declare readonly gpuModelId: pulumi.Output<string>;
  /** The GPU's display name, such as `NVIDIA L4 24GB`. */
  declare readonly gpuLabel: pulumi.Output<string>;
  /** The tier that was asked for. `placement` has what was delivered. */
  declare readonly tierId: pulumi.Output<string>;
  /** The tier's display name, such as `UK Hosted`. */
  declare readonly tierLabel: pulumi.Output<string>;
  /** The variant ids that were installed. */
  declare readonly models: pulumi.Output<string[]>;
  /** What the GPU costs an hour, in pounds. `getRental` has the cost so far. */
  declare readonly pricePerHourGbp: pulumi.Output<number>;
  /** When the GPU was rented, in ISO 8601. */
  declare readonly createdAt: pulumi.Output<string>;
  /** When its worker connected and billing began, in ISO 8601. */
  declare readonly startedAt: pulumi.Output<string>;
  /** When `expireAfter` runs out, in ISO 8601, or null without it. */
  declare readonly expiresAt: pulumi.Output<string | null>;
  /** The base URL for OpenAI-compatible clients. Pendra routes by model, so all your workers share it. */
  declare readonly inferenceUrl: pulumi.Output<string>;
  /** The same address without `/api/v1`, which is the form that Pendra's own SDKs take. */
  declare readonly apiOrigin: pulumi.Output<string>;
  /** The URN of the entry that holds the rental, for commands that take no pattern, such as `pulumi state taint`. */
  declare readonly rentalUrn: pulumi.Output<string>;

  constructor(name: string, args: RentedGpuArgs, opts: pulumi.CustomResourceOptions = {}) {
    refuseUnsafeOptions(name, opts);
    refuseReservedInputs(name, { ...args });
    const inferenceUrl = baseUrl();
    let rentalUrn: Promise<string>;
    const [constructed, setConstructed] = deferred<Constructed>();
    const restoreStackTraces = shortenStackTraces();
    try {
      const { rental, urn: registered } = registerRental(name, { ...args }, opts);
      rentalUrn = registered;
      const waitOpts = optionsOfEntry("wait", READINESS_TYPE, opts);
      super(
        READINESS_TYPE,
        name,
        {
          ...seeds(OUTPUTS),
          rentalId: rental.id,
          // A preview shows a new entry's inputs as its outputs, so these three are known then.
          tierId: rental.tierId,
          models: rental.models,
          inferenceUrl,
          __pendra: declare("wait", { rentalId: rental.id }, waitOpts, constructed),
          __provider: forwarder("Readiness"),
        },
        waitOpts,
      );
    } finally {
      restoreStackTraces();
    }
    setConstructed({ resource: this, urn: urnFor(READINESS_TYPE, name, opts), result: this.status });
    // These are worked out here, so that they follow a new address or a rename, which update no entry.
    this.inferenceUrl = this.inferenceUrl.apply(() => inferenceUrl);
    this.apiOrigin = this.inferenceUrl.apply(originOf);
    this.rentalUrn = this.urn.apply(() => rentalUrn);
  }
}
