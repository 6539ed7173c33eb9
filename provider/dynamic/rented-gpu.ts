import type { Placement } from "../api/schemas/compute";
import { originOf } from "../api/settings";
import type { GivenInputs } from "../state/input-table";
import { baseUrl } from "./config";
import { DeclaredEntry, refuseUnsafeOptions } from "./entry/declaration";
import { shortenStackTraces } from "./internals";
import * as pulumi from "./sdk";

type WithInputsInside<T> = T extends object
  ? { [Key in keyof T]: pulumi.Input<WithInputsInside<T[Key]>> }
  : T;

/** The inputs of a `RentedGpu`. Each may be an Output, and so may the items of a list or an object. */
export type RentedGpuArgs = {
  [Name in keyof GivenInputs]: pulumi.Input<WithInputsInside<NonNullable<GivenInputs[Name]>>>;
};

const OUTPUTS: (keyof RentedGpu)[] = [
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
];

/** The entry that owns the money: its create is the POST, and its delete the stop. */
class Rental extends pulumi.CustomResource {
  declare readonly tierId: pulumi.Output<string>;
  declare readonly models: pulumi.Output<string[]>;
}

/** These never reach the provider as inputs, so it can't refuse them as it does other unknown names. */
function refuseReservedInputs(name: string, args: Record<string, unknown>): void {
  const reserved = Object.keys(args).find(
    (key) => /^(id|urn|pendra|__.*)$/.test(key) && args[key] !== undefined,
  );
  const advice = "To take over a running rental, use adoptId.";
  if (reserved) throw new pulumi.RunError(`"${name}" has no input named ${reserved}. ${advice}`);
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
    let wait: DeclaredEntry;
    const restoreStackTraces = shortenStackTraces();
    try {
      const entry = new DeclaredEntry("rental", name, { ...args }, opts);
      const rental = new Rental(...entry.args({ tierId: args?.tierId, models: args?.models ?? [] }));
      rentalUrn = entry.constructed(rental, rental.tierId);
      wait = new DeclaredEntry("wait", name, { rentalId: rental.id }, opts);
      // A preview shows a new entry's inputs as its outputs, so these three are known then.
      const early = { tierId: rental.tierId, models: rental.models, inferenceUrl };
      super(...wait.args({ ...Object.fromEntries(OUTPUTS.map((name) => [name, undefined])), ...early }));
    } finally {
      restoreStackTraces();
    }
    void wait.constructed(this, this.status);
    // These are worked out here, so that they follow a new address or a rename, which update no entry.
    this.inferenceUrl = this.inferenceUrl.apply(() => inferenceUrl);
    this.apiOrigin = this.inferenceUrl.apply(originOf);
    this.rentalUrn = this.urn.apply(() => rentalUrn);
  }
}
