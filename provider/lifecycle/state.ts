import { z } from "zod";
import { PendraError } from "../api/errors";
import type { Properties } from "./inputs";

// What each entry keeps in the stack's state. `diff`, `read` and `delete` get these outputs and no inputs, so
// an input that they need is echoed, under its own name: that is how the engine knows to keep it secret.

const FORMAT_VERSION = 1;

/** The engine can't carry undefined, so a missing value is stored as null. */
const maybe = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);

const common = {
  rentalUrn: z.string(),
  tierId: z.string(),
  models: z.array(z.string()),
  whenStopped: z.enum(["replace", "keep"]),
  workerId: maybe(z.string()),
  pricePerHourGbp: maybe(z.number()),
  createdAt: maybe(z.string()),
  seenBy: z.object({ baseUrl: z.string(), keyFingerprint: z.string() }),
};

const rentalState = z.object({
  ...common,
  name: maybe(z.string()),
  maxPricePerHourGbp: maybe(z.number()),
  requirePlacement: maybe(z.record(z.string(), z.array(z.union([z.string(), z.number(), z.boolean()])))),
  drainSeconds: z.number(),
  generation: maybe(z.string()),
  rentedGpuModelId: maybe(z.string()),
  adopted: z.boolean(),
  /** Tells apart two entries that hold the same rental. */
  token: z.string(),
});

const readinessState = z.object({
  ...common,
  status: z.string(),
  placement: maybe(z.record(z.string(), z.unknown())),
  gpuModelId: maybe(z.string()),
  gpuLabel: maybe(z.string()),
  tierLabel: maybe(z.string()),
  startedAt: maybe(z.string()),
  inferenceUrl: z.string(),
});

export type RentalState = z.infer<typeof rentalState>;
export type ReadinessState = z.infer<typeof readinessState>;

export const readRentalState = (outputs: Properties): RentalState => open(rentalState, outputs);
export const readReadinessState = (outputs: Properties): ReadinessState => open(readinessState, outputs);

export function toOutputs(state: RentalState | ReadinessState): Properties {
  const stored = Object.entries(state).map(([name, value]): [string, unknown] => [name, value ?? null]);
  return { ...Object.fromEntries(stored), formatVersion: FORMAT_VERSION };
}

function open<T>(schema: z.ZodType<T>, outputs: Properties): T {
  if (Number(outputs.formatVersion) > FORMAT_VERSION) {
    throw new PendraError("This resource's state was written by a newer pulumi-pendra. Upgrade the package.");
  }
  const { data, error } = schema.safeParse(outputs);
  if (!error) return data;
  throw new PendraError(
    `This resource's state isn't as pulumi-pendra writes it (see ${error.issues[0]?.path.join(".")}). ` +
      "Restore it with `pulumi stack import`, or remove it with `pulumi state delete` and take the rental over with adoptId.",
  );
}
