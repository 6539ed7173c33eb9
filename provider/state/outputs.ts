import { z } from "zod";
import type { Rental } from "../api/schemas/compute";
import { filterFields, mapFields, omitNullish } from "../base/collections";
import { PendraError } from "../base/errors";
import { faultyField } from "../base/validation";
import type { InputNotes } from "../component/declaration";
import { parseUrn } from "../component/names";
import { containsSecret, type Properties, withoutUndefined, withSecrets } from "../component/values";
import { inputSchema, type StoredInputs, storedInputSchema, withDefaults } from "./inputs";

// What each entry keeps in the stack's state, as its outputs. `preview --diff` compares a replaced entry's
// outputs with its new inputs, and leaves out names that begin with two underscores. So an entry shows its inputs
// as they were given, and what programs read, and keeps the rest under `__pendra`.

/** Also among each entry's checked inputs, so that it doesn't show as a change. */
export const FORMAT = { formatVersion: 3 };

export const identity = z.object({ baseUrl: z.string(), keyFingerprint: z.string() });

const notes = {
  /** The entry's URN when it was last written. A rename by alias writes nothing, so never identify it by this. */
  rentalUrn: z.string(),
  seenBy: identity,
  /** The names of the outputs that are secret. */
  secrets: z.array(z.string()).default([]),
};

const rentalNotes = {
  ...notes,
  /** The stack's name when the entry was last written. */
  stack: z.string().optional(),
  /** Tells apart two entries that hold the same rental. */
  token: z.string(),
  adopted: z.boolean(),
  claim: z.string().optional(),
  /** Set while the entry stands for a POST that got no answer, to when that was sent by Pendra's clock. */
  unanswered: z.object({ earliest: z.number(), latest: z.number() }).optional(),
};

const rentalFacts = {
  workerId: z.string().optional(),
  workerName: z.string().optional(),
  pricePerHourGbp: z.number().optional(),
  createdAt: z.string().optional(),
};

const rentalState = storedInputSchema.extend({
  ...rentalNotes,
  ...rentalFacts,
  rentedGpuModelId: z.string().optional(),
});

const readinessState = storedInputSchema.pick({ tierId: true, models: true, whenStopped: true }).extend({
  ...notes,
  ...rentalFacts,
  /** The entry was made for a GPU that had already stopped. */
  neverReady: z.boolean().optional(),
  /** When the wait passed, by Pendra's clock. State formats 1 and 2 have only `startedAt`. */
  readyAt: z.string().optional(),
  status: z.string(),
  placement: z.record(z.string(), z.unknown()).optional(),
  gpuModelId: z.string().optional(),
  gpuLabel: z.string().optional(),
  tierLabel: z.string().optional(),
  startedAt: z.string().optional(),
  expiresAt: z.string().optional(),
  inferenceUrl: z.string(),
});

export type RentalState = z.infer<typeof rentalState> & StoredInputs;
export type ReadinessState = z.infer<typeof readinessState> & Pick<StoredInputs, "whenStopped">;

export const readRentalState = (outputs: Properties): RentalState => withDefaults(open(rentalState, outputs));
export const readReadinessState = (outputs: Properties): ReadinessState =>
  withDefaults(open(readinessState, outputs));

/** `given` holds the inputs as the program gave them: the checked inputs, or the entry's earlier outputs. */
export function rentalOutputs(state: RentalState, given: Properties): Properties {
  const shown = filterFields(given, (name) => name in inputSchema.shape);
  if ((given.pendra as InputNotes | undefined)?.retainOnDelete) shown.pendra = { retainOnDelete: true };
  const hidden = filterFields(state, (name) => !(name in inputSchema.shape));
  return write(state, shown, hidden);
}

export function waitEntry(rentalId: string, state: ReadinessState): { id: string; outputs: Properties } {
  const isNote = (name: string): boolean =>
    name in notes || ["whenStopped", "neverReady", "readyAt"].includes(name);
  // Programs read these, and a missing one must reach them as null.
  const fields = mapFields(readinessState.shape, (_, name) => state[name as keyof ReadinessState] ?? null);
  const shown = { ...filterFields(fields, (name) => !isNote(name)), rentalId };
  return { id: rentalId, outputs: write(state, shown, omitNullish(filterFields(fields, isNote))) };
}

function write({ secrets }: { secrets: string[] }, shown: Properties, hidden: Properties): Properties {
  return withoutUndefined({
    ...withSecrets(shown, secrets),
    ...FORMAT,
    __pendra: withSecrets(hidden, secrets),
  });
}

/** An entry's fields in today's format, side by side, with those that are null left out. */
function fieldsOfEntry({ __pendra, ...outputs }: Properties): Properties {
  // Format 1 kept the notes among the other outputs, and had no claim and only the stack's short name.
  const notes = outputs.formatVersion === 1 ? { stack: parseUrn(String(outputs.rentalUrn)).stack } : __pendra;
  return omitNullish({ ...outputs, ...(notes as Properties) });
}

function open<T>(schema: z.ZodType<T>, outputs: Properties): T {
  if (Number(outputs.formatVersion) > FORMAT.formatVersion) {
    throw new PendraError("This resource's state was written by a newer pulumi-pendra. Upgrade the package.");
  }
  const { data, error } = schema.safeParse(fieldsOfEntry(outputs));
  if (!error) return data;
  throw new PendraError(
    `This resource's state isn't as pulumi-pendra writes it (see ${faultyField(error)}). ` +
      "Restore it with `pulumi stack import`, or remove it with `pulumi state delete` and take the rental over with adoptId.",
  );
}

const ANY_FIELD = new Map<string, z.ZodType>(
  Object.entries({ ...readinessState.shape, ...rentalState.shape }),
);

/** An entry as `pulumi stack export` shows it. A field that is secret there, or damaged, is left out. */
export function peekAtState(outputs: Properties): Partial<RentalState & ReadinessState> {
  const plain = filterFields(fieldsOfEntry(outputs), (_, value) => !containsSecret(value));
  return omitNullish(mapFields(plain, (value, name) => ANY_FIELD.get(name)?.safeParse(value).data));
}

/** What both entries record of the rental itself, as far as Pendra gives it. */
export function factsOf(
  rental: Partial<Rental> = {},
  recorded: Pick<RentalState, "createdAt"> = {},
): Partial<RentalState> {
  const { workerId, pricePerHourGbp } = rental;
  const createdAt = recorded.createdAt ?? rental.createdAt;
  return omitNullish({ workerId, pricePerHourGbp, createdAt }) as Partial<RentalState>;
}
