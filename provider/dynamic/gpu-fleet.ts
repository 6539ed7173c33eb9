import type { Placement } from "../api/schemas/compute";
import { originOf } from "../api/settings";
import { pick } from "../base/collections";
import { fleetPrice, type FleetValues, planFleet, requireSize } from "../component/fleet";
import { FLEET_TYPE } from "../component/names";
import { optionsFor, optionsForMembers } from "../component/options";
import type { Scale } from "../component/scale";
import { baseUrl } from "./config";
import { reveal } from "./entry/applied-options";
import { DeclaredEntry, fleets, refuseUnsafeOptions } from "./entry/declaration";
import { plainErrors } from "./internals";
import { RentedGpu, type RentedGpuArgs } from "./rented-gpu";
import * as pulumi from "./sdk";

/** The inputs of a `GpuFleet`: those of each `RentedGpu`, and how many. A `name` gets each member's index added. */
export interface GpuFleetArgs extends Omit<RentedGpuArgs, "adoptId"> {
  /**
   * How many GPUs to rent, from 0 to 500, as a plain number. Pendra rents one a minute. Set this or `scale`.
   *
   * A change adds or stops the last members, and touches no other.
   */
  count?: number;

  /**
   * The bounds within which the fleet follows its load, as plain values, in place of `count`. Each `up` sizes the
   * fleet from Pendra's usage log and queues, so run one every five minutes. It needs a key with `usage:read`.
   *
   * Changing between `count` and `scale` replaces no member.
   *
   * @example { min: 1, max: 8 }
   */
  scale?: Scale;

  /**
   * How many members may be replaced at once, as a plain number. Each old GPU is drained and stopped as soon as
   * its own successor serves, so the fleet never has more than `count + maxSurge` rentals.
   *
   * A change replaces nothing.
   *
   * @default all the new GPUs serve before any old one stops
   * @example 2
   */
  maxSurge?: number;

  /**
   * A change to apply to the first members only, as a canary. Raise `next.count` by steps, then move its values
   * into the main inputs, which changes nothing.
   *
   * @example { count: 1, models: ["qwen3.6:27b"] }
   */
  next?: GpuFleetNext;
}

/** A staged change to a fleet. What it leaves out stays as in the main inputs. */
export interface GpuFleetNext extends Pick<RentedGpuArgs, "models" | "gpuModelId"> {
  /** How many members, from the first, have the change. More than the fleet's `count` means all of them. */
  count: number;
}

/** The options of a `GpuFleet`. Those that only make sense for a rental are passed to each member. */
export type GpuFleetOptions = pulumi.ComponentResourceOptions &
  Pick<pulumi.CustomResourceOptions, "deleteBeforeReplace" | "additionalSecretOutputs">;

/**
 * Several like GPUs, named `<name>-0`, `<name>-1` and so on. If one fails the others stay in the state, and the
 * next `up` rents only what is missing.
 *
 * @example
 * const fleet = new pendra.GpuFleet("chat", { count: 3, tierId: "uk_region", models: ["qwen3.5:4b"] });
 */
export class GpuFleet extends pulumi.ComponentResource {
  /** The GPUs, by index. Depend on one to start before the rest are ready. A scaled fleet has no such list. */
  declare readonly members: RentedGpu[];
  /** How many members the fleet has. */
  readonly size: pulumi.Output<number>;
  /** Each member's worker id, by index. */
  readonly workerIds: pulumi.Output<string[]>;
  /** Each member's audit record, by index. */
  readonly placements: pulumi.Output<(Placement | null)[]>;
  /** What the members that run cost an hour in all, in pounds. */
  readonly pricePerHourGbp: pulumi.Output<number>;
  /** The base URL for OpenAI-compatible clients. It resolves when every member is ready. */
  readonly inferenceUrl: pulumi.Output<string>;

  /** The same address without `/api/v1`, which is the form that Pendra's own SDKs take. */
  readonly apiOrigin: pulumi.Output<string>;

  constructor(name: string, args: GpuFleetArgs, opts: GpuFleetOptions = {}) {
    refuseUnsafeOptions(name, opts);
    const plan = plainErrors(() => planFleet(name, { ...args }, opts, OUTPUT_VALUES));
    super(FLEET_TYPE, name, {}, optionsFor("component", opts));
    const { count } = plan;
    const memberOpts = { ...optionsForMembers(opts), parent: this };
    const declareMembers = (size: number): RentedGpu[] => {
      fleets.set(this, { membership: { ...plan.membership, size }, hasParent: Boolean(opts.parent) });
      return plan
        .membersAt(size)
        .map((gpu) => new RentedGpu(gpu.name, gpu.inputs as RentedGpuArgs, memberOpts));
    };
    const fixed = declareMembers(count ?? 0);
    if (count === undefined) {
      declared.set(
        this,
        whenSized(name, plan.sizeInputs, { ...memberOpts, protect: opts.protect }, declareMembers),
      );
      Object.defineProperty(this, "members", { get: () => refuseMembers(name) });
    } else this.members = fixed;

    const members = pulumi.output(declared.get(this) ?? this.members);
    const each = <T>(read: (gpu: RentedGpu) => pulumi.Output<T>): pulumi.Output<T[]> =>
      members.apply((gpus) => pulumi.all(gpus.map(read)) as pulumi.Output<T[]>);
    this.size = members.apply(({ length }) => length);
    this.workerIds = each((gpu) => gpu.workerId);
    this.placements = each((gpu) => gpu.placement);
    this.pricePerHourGbp = each((gpu) => pulumi.output(pick(gpu, "status", "pricePerHourGbp"))).apply(
      fleetPrice,
    );
    this.inferenceUrl = each((gpu) => gpu.inferenceUrl).apply(([url]) => url ?? baseUrl());
    this.apiOrigin = this.inferenceUrl.apply(originOf);
    const { size, workerIds, placements, pricePerHourGbp, inferenceUrl } = this;
    this.registerOutputs({ size, workerIds, placements, pricePerHourGbp, inferenceUrl });
  }

  /** `dependsOn` waits for this before it looks for a component's children. */
  protected override async initialize(): Promise<void> {
    // The SDK calls this before the rest of the constructor has run.
    await Promise.resolve();
    await declared.get(this);
  }
}

/** Each scaled fleet's members. As a field, they would be among a stack's outputs when it exports the fleet. */
const declared = new WeakMap<GpuFleet, Promise<RentedGpu[]>>();

class FleetSize extends pulumi.CustomResource {
  declare readonly size: pulumi.Output<number>;
}

/** Registers the entry by which the provider sizes a scaled fleet, and then has the members declared. */
function whenSized<Members>(
  name: string,
  inputs: pulumi.Inputs,
  opts: pulumi.CustomResourceOptions,
  declareMembers: (size: number) => Members,
): Promise<Members> {
  const entry = new DeclaredEntry("size", name, inputs, opts);
  const resource = new FleetSize(...entry.args({ size: undefined }));
  const members = reveal(resource.size).then((size) =>
    plainErrors(() => declareMembers(requireSize(name, size))),
  );
  // Its turn lasts until the members are at the gate, so that no GPU in between is taken for the last.
  void entry.constructed(resource, pulumi.output(Promise.allSettled([members]).then(() => true)));
  return members;
}

function refuseMembers(fleet: string): never {
  throw new pulumi.RunError(
    `GpuFleet "${fleet}" is scaled, so its members aren't known when its constructor returns. Use workerIds or size.`,
  );
}

const OUTPUT_VALUES: FleetValues = {
  derive: (value, compute) => pulumi.output(value as string).apply(compute),
  isDeferred: (value) => pulumi.Output.isInstance(value),
};
