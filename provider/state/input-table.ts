import { z } from "zod";
import { DAY, SECOND } from "../base/clock";
import { parseDuration } from "../base/duration";
import { distinctIds, includesId, sameId, sameIds } from "../base/ids";
import { listOf, numeric, oneOf, price, text } from "../base/validation";
import { DEFAULT_DRAIN_SECONDS } from "../core/rental/stop";

/** A value that a field of the audit record may have. Letter case doesn't count. */
export type PlacementValue = string | number | boolean;

export interface InputRule<Given, Parsed> {
  schema: z.ZodType<Parsed>;
  /** What a change does. To verify is to update, if the running GPU keeps to the new value. */
  change: "replace" | "update" | "verify";
  /** Whether two values mean the same. By default they are compared in depth. */
  equals?(a: NoInfer<Parsed>, b: NoInfer<Parsed>): boolean;
  /** For an input that the state doesn't keep: whether the rental that is running satisfies it. */
  allows?(value: NoInfer<Parsed>, rental: { id: string; rentedGpuModelId?: string }): boolean;
  /** The outputs that give this input away, and so are secret when it is. */
  reveals?: string[];
  /** Never set: it carries the type that a program gives. */
  given?: Given;
}

/** It is called twice, so that the type that a program gives can be stated while the parsed one is inferred. */
function input<Given>(): <Parsed>(rule: InputRule<Given, Parsed>) => InputRule<Given, Parsed> {
  return (rule) => rule;
}

const notEmpty = (list: unknown[]): boolean => list.length > 0;

const LONGEST_DURATION_MS = 366 * DAY;

/** In milliseconds. A bare number is refused, since it doesn't say of what. */
const duration = z.preprocess(
  (value) => (typeof value === "string" && value.length <= 200 ? parseDuration(value) : undefined) ?? NaN,
  z.custom<number>(
    (ms) => (ms as number) >= SECOND && (ms as number) <= LONGEST_DURATION_MS,
    'must be a duration from a second to a year, such as "8h" or "90m"',
  ),
);

const seconds = numeric("a number from 0 to 3600", (value) => value >= 0 && value <= 3600);
const policy = oneOf("replace", "keep");
const label = z.union([z.number().transform(String), text], { error: "must be a number or a short string" });

const flag = z.preprocess(
  (value) => (typeof value === "string" ? z.stringbool().safeParse(value.trim()).data : value),
  z.boolean("must be true or false"),
);

const placementValue = z.union([text, z.number(), z.boolean()], {
  error:
    'must be a value or a list of values. For a nested field, use a dotted path such as "operator.domicile"',
});

const placementRule = z
  .record(z.string(), listOf(placementValue).refine(notEmpty, "allows no value"), {
    error: "must be an object of audit fields and their allowed values",
  })
  .refine((rule) => notEmpty(Object.keys(rule)), "names no field");

/** Every input of a GPU. The types that programs see, the checks, the diff and the state all follow from this. */
export const INPUTS = {
  /**
   * The jurisdiction tier, such as `"uk_region"` or `"global"`. `getCatalogue` lists yours. It has no default,
   * and is never changed to find capacity.
   *
   * Changing it replaces the GPU.
   */
  tierId: input<string>()({
    schema: text,
    change: "replace",
    equals: sameId,
    reveals: ["tierLabel", "placement"],
  }),

  /**
   * The GPU to rent, or several in order of preference: the next is tried when one has no capacity.
   *
   * A change replaces the GPU only if it excludes the one that is running.
   *
   * @default the cheapest GPU in the tier that fits `models`, and a dearer one only up to `maxPricePerHourGbp`
   * @example ["gpu_l4_24", "gpu_l40s_48"]
   */
  gpuModelId: input<string | string[]>()({
    schema: listOf(text)
      .refine(notEmpty, "is an empty list. Leave it out to take any GPU that fits")
      .transform(distinctIds)
      .optional(),
    change: "replace",
    // The choice sticks for as long as the user's list allows it, whatever prices and the catalogue do.
    allows: (ids, { rentedGpuModelId }) => !ids || !rentedGpuModelId || includesId(ids, rentedGpuModelId),
    reveals: ["rentedGpuModelId", "gpuLabel"],
  }),

  /**
   * The variant ids to install during the boot. `getModels` lists them. Order and repeats don't count.
   *
   * Changing the set replaces the GPU.
   *
   * @default none
   * @example ["qwen3.5:4b"]
   */
  models: input<string[]>()({
    schema: listOf(text).transform(distinctIds).default([]),
    change: "replace",
    equals: sameIds,
  }),

  /**
   * The worker's label in Pendra's console. A dash and 8 hex digits are added, by which the provider recognises
   * its own rental after a crash. The output `workerName` has the whole name.
   *
   * Pendra can't rename a rental, so a change applies from the next one.
   *
   * @default "<project>-<stack>-<resource name>"
   */
  name: input<string>()({ schema: text.optional(), change: "update", reveals: ["workerName"] }),

  /**
   * The most that the GPU may cost an hour, in pounds. It is checked against the catalogue at preview, and
   * against the new rental while stopping it is still free.
   *
   * A change keeps the GPU, and fails if the GPU costs more.
   *
   * @default no cap
   * @example 1.5
   */
  maxPricePerHourGbp: input<number>()({ schema: price.optional(), change: "verify" }),

  /**
   * Fields of the audit record, as dotted paths, and the values that each may have. A rental that is placed
   * otherwise is stopped, normally before it bills. `npx pulumi-pendra doctor` prints the record's real paths.
   *
   * A change keeps the GPU, and fails if the GPU's placement breaks it.
   *
   * @default no requirement
   * @example { "operator.domicile": ["GB"] }
   */
  requirePlacement: input<Record<string, PlacementValue | PlacementValue[]>>()({
    schema: placementRule.optional(),
    change: "verify",
    reveals: ["placement"],
  }),

  /**
   * How long a delete waits for requests in flight before it stops the GPU, from 0 to 3600. A key without
   * `usage:read` can't see them, and doesn't wait.
   *
   * A change keeps the GPU.
   *
   * @default 60
   */
  drainSeconds: input<number>()({ schema: seconds.default(DEFAULT_DRAIN_SECONDS), change: "update" }),

  /**
   * What to do about a rental that ran and was then stopped outside Pulumi, by auto-stop for example:
   * `"replace"` it at the next `up`, or `"keep"` it in the state as stopped.
   *
   * A change keeps the GPU.
   *
   * @default "replace", or "keep" for a GPU that has an expiry
   */
  whenStopped: input<"replace" | "keep">()({ schema: policy.optional(), change: "update" }),

  /**
   * What to do about a rental that bills on while its worker has been offline for 15 minutes: `"replace"` it at
   * the next `up`, or `"keep"` it. Only a key that can read workers sees how long a worker has been offline.
   *
   * A change keeps the GPU.
   *
   * @default "replace"
   */
  whenOffline: input<"replace" | "keep">()({ schema: policy.default("replace"), change: "update" }),

  /**
   * If true, a new GPU is ready only when each of its chat and embedding models has answered one tiny request.
   * It needs a key that may run inference.
   *
   * A change keeps the GPU.
   *
   * @default false
   */
  probe: input<boolean>()({ schema: flag.default(false), change: "update" }),

  /**
   * How long the GPU may run, from when its billing starts. After that, the next `up` or
   * `npx pulumi-pendra reap` stops it, and it stays stopped until `generation` changes.
   *
   * A change keeps the GPU.
   *
   * @default no limit
   * @example "8h"
   */
  expireAfter: input<string>()({ schema: duration.optional(), change: "update", reveals: ["expiresAt"] }),

  /**
   * How long the GPU may go with no request finished, running or queued, before it expires as with `expireAfter`.
   * The time counts from when it became ready at the earliest. It needs a key with `usage:read`.
   *
   * A change keeps the GPU.
   *
   * @default no limit
   * @example "45m"
   */
  expireWhenIdle: input<string>()({ schema: duration.optional(), change: "update" }),

  /**
   * Any number or string, as a way to rent afresh by a commit.
   *
   * Changing it replaces the GPU.
   *
   * @example 2
   */
  generation: input<number | string>()({ schema: label.optional(), change: "replace" }),

  /**
   * The id of a live rental to take over in place of renting. It must match the other inputs. From then on
   * the stack owns it, and stops it on delete.
   *
   * Removing it afterwards changes nothing.
   */
  adoptId: input<string>()({
    schema: text.optional(),
    change: "replace",
    allows: (adoptId, { id }) => adoptId === undefined || sameId(adoptId, id),
  }),
};

export type InputName = keyof typeof INPUTS;
type Given = { [Name in keyof typeof INPUTS]: NonNullable<(typeof INPUTS)[Name]["given"]> };

/** The inputs as a program gives them. */
export type GivenInputs = Pick<Given, "tierId"> & Partial<Omit<Given, "tierId">>;
