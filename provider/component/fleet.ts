import { isDeepStrictEqual } from "node:util";
import { filterFields, omitNullish } from "../base/collections";
import { PendraError } from "../base/errors";
import { total } from "../base/money";
import type { Properties } from "./values";

// The shape of a fleet, for every front end. A program loads this file, so it needs no zod.

export const LARGEST_FLEET = 500;
/** The inputs of a scaled fleet that decide its bounds and its price. */
export const PRICED_INPUTS = ["scale", "next", "tierId", "gpuModelId", "models", "maxPricePerHourGbp"];

/** What a member's entry is told of its fleet. */
export interface Membership {
  /** The fleet's own URN. */
  urn: string;
  /** How many members the program declares. */
  size: number;
  maxSurge?: number;
  /** How many of the first members `next` makes different from the rest. */
  canaries?: number;
  isScaled?: boolean;
}

export interface FleetPlan {
  /** Undefined for a scaled fleet, whose size is the output of an entry with `sizeInputs`. */
  count?: number;
  sizeInputs: Record<string, unknown>;
  /** What the members are told of the fleet, besides its URN and its size. */
  membership: Omit<Membership, "urn" | "size">;
  /** Each member's resource name and inputs, by index. */
  membersAt(this: void, size: number): { name: string; inputs: Record<string, unknown> }[];
}

export interface FleetValues {
  /** Computes from a value that may not be known yet, or may be secret. */
  derive(value: unknown, compute: (known: unknown) => unknown): unknown;
  /** Whether a value can't be read while the members are being named. */
  isDeferred(value: unknown): boolean;
}

/** The resource options that can clash with a fleet's own inputs. */
export interface FleetOptions {
  deleteBeforeReplace?: boolean;
  replaceWith?: unknown[];
  ignoreChanges?: string[];
}

export type MemberPrice = { status: string; pricePerHourGbp: number };

/** What the members that run cost an hour in all. */
export function fleetPrice(members: MemberPrice[]): number {
  return total(members.map(({ status, pricePerHourGbp }) => (status === "stopped" ? 0 : pricePerHourGbp)));
}

export function planFleet(
  fleet: string,
  { count, scale, next, maxSurge, ...common }: Record<string, unknown>,
  { deleteBeforeReplace, replaceWith, ignoreChanges = [] }: FleetOptions,
  values: FleetValues,
): FleetPlan {
  const refuse = (why: string): never => {
    throw new PendraError(`GpuFleet "${fleet}": ${why}.`);
  };
  const wholeNumber = (name: string, value: unknown, least: number): number => {
    if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= LARGEST_FLEET)
      return value;
    const plain = typeof value === "string" ? `the string "${value}"` : String(value);
    const given = values.isDeferred(value)
      ? "an Output, which isn't known when the members are named"
      : plain;
    return refuse(`${name} must be a whole number from ${least} to ${LARGEST_FLEET}, not ${given}`);
  };

  if ((count == null) === (scale == null))
    refuse("set exactly one of count, for a fixed size, and scale, to follow the load");
  if (common.size != null) refuse("size is an output. Set count or scale");
  if (common.adoptId != null) refuse("adoptId names one rental, so use it on a RentedGpu");
  for (const path of ignoreChanges.filter((path) => /^\W*(count|maxSurge|next|scale)\b/i.test(path)))
    refuse(
      `ignoreChanges applies to each member's inputs, and ${path} is the fleet's own. Remove it from that list`,
    );
  if (maxSurge != null && deleteBeforeReplace)
    refuse(
      "maxSurge keeps each GPU until its successor serves, and deleteBeforeReplace stops it first. Choose one",
    );
  if (maxSurge != null && replaceWith?.length)
    refuse(
      "with replaceWith, Pulumi may stop every member at once, whatever maxSurge says. " +
        "Give generation an output of that resource instead",
    );
  const { count: stagedCount, ...change } = (next ?? { count: 0 }) as Properties;
  const staged = wholeNumber("next.count", stagedCount, 0);
  for (const name of Object.keys(change).filter((name) => name !== "models" && name !== "gpuModelId"))
    refuse(`next takes only count, models and gpuModelId, not ${name}`);
  const inputsAt = (index: number): Properties => ({
    ...common,
    ...(index < staged && filterFields(change, (_, value) => value !== undefined)),
    name: common.name && values.derive(common.name, (name) => name && `${String(name).trim()}-${index}`),
  });

  return {
    count: count == null ? undefined : wholeNumber("count", count, 0),
    sizeInputs: { ...common, scale, ...(next != null && { next }) },
    membership: {
      maxSurge: maxSurge == null ? undefined : wholeNumber("maxSurge", maxSurge, 1),
      canaries: isDeepStrictEqual({ ...common, ...omitNullish(change) }, common) ? 0 : staged,
      isScaled: count == null,
    },
    membersAt: (size) =>
      Array.from({ length: size }, (_, index) => ({ name: `${fleet}-${index}`, inputs: inputsAt(index) })),
  };
}

/** With no size no member would be declared, and Pulumi would stop them all. So the program must fail. */
export function requireSize(fleet: string, size: unknown): number {
  if (typeof size === "number") return size;
  throw new PendraError(
    `GpuFleet "${fleet}" has no size, so its GPUs are left as they are. Something that it depends on has failed, ` +
      "or it has never been sized and this command leaves it out. Include it in --target, or leave out --run-program.",
  );
}
