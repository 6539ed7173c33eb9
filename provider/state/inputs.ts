import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { filterFields, mapFields } from "../base/collections";
import { PendraError } from "../base/errors";
import { describeMistakes, type Mistake, parseArguments } from "../base/validation";
import type { EntryOptions } from "../component/declaration";
import { containsUnknown, type Properties } from "../component/values";
import { type Expiry, hasExpiry } from "../core/terms";
import { type InputName, type InputRule, INPUTS } from "./input-table";

const RULES = Object.entries(INPUTS) as [InputName, InputRule<unknown, unknown>][];

type Schemas = { [Name in InputName]: (typeof INPUTS)[Name]["schema"] };
export const inputSchema = z.object(
  mapFields<{ schema: z.ZodType }, z.ZodType>(INPUTS, ({ schema }) => schema) as Schemas,
);

type WhenStopped = { whenStopped: "replace" | "keep" };
export type Inputs = z.infer<typeof inputSchema> & WhenStopped;

/** A GPU that was asked to expire mustn't be rented again just because it did. */
export function withDefaults<T extends Expiry & Partial<WhenStopped>>(values: T): T & WhenStopped {
  return { ...values, whenStopped: values.whenStopped ?? (hasExpiry(values) ? "keep" : "replace") };
}

/** The inputs that the state keeps: `diff`, `read` and `delete` get a resource's outputs and no inputs. */
export const storedInputSchema = inputSchema.omit({ gpuModelId: true, adoptId: true });
export type StoredInputs = z.infer<typeof storedInputSchema> & WhenStopped;

export interface ReadInputs {
  /** Undefined after a mistake. An input that isn't known yet is missing from it. */
  values?: Partial<Inputs>;
  unknown: Set<string>;
  mistakes: Mistake[];
}

export function readInputs(properties: Properties): ReadInputs {
  const given = filterFields(properties, (name) => !/^(pendra|formatVersion|__.*)$/.test(name));
  const notKnown = filterFields(given, (name, value) => name in INPUTS && containsUnknown(value));
  const unknown = new Set(Object.keys(notKnown));
  const skipped = mapFields(notKnown, () => z.unknown().transform(() => undefined));
  const { values, mistakes } = parseArguments(
    unknown.size > 0 ? inputSchema.extend(skipped) : inputSchema,
    given,
  );
  return { values: values && withDefaults(values as Partial<Inputs>), unknown, mistakes };
}

/** The inputs of a create or an update, which are all known. */
export function knownInputs(properties: Properties): Inputs {
  const { values, mistakes } = readInputs(properties);
  if (!values) throw new PendraError(describeMistakes(mistakes));
  return values as Inputs;
}

export function storedInputs(inputs: Partial<Inputs>): StoredInputs {
  return mapFields(storedInputSchema.shape, (_, name) => inputs[name as InputName]) as StoredInputs;
}

export interface Changes {
  replaces: string[];
  updates: string[];
  /** One of the updates is a limit, which the running GPU must be held against. */
  changesLimit: boolean;
}

/** The updates that the `replaceOnChanges` option turns into a replacement. */
export function askedToReplace({ updates }: Changes, { replaceOnChanges = [] }: EntryOptions = {}): string[] {
  return updates.filter((name) => replaceOnChanges.includes(name) || replaceOnChanges.includes("*"));
}

/** Compares inputs alone. One that isn't known yet counts as changed, so that a preview shows the worst case. */
export function compareInputs(
  current: StoredInputs & { id: string; rentedGpuModelId?: string },
  values: Partial<Inputs>,
  unknown: Set<string> = new Set(),
): Changes {
  const stored: Properties = { ...current };
  const changed = RULES.filter(
    ([name, { allows, equals = isDeepStrictEqual }]) =>
      unknown.has(name) || !(allows ? allows(values[name], current) : equals(values[name], stored[name])),
  );
  return {
    replaces: changed.filter(([, { change }]) => change === "replace").map(([name]) => name),
    updates: changed.filter(([, { change }]) => change !== "replace").map(([name]) => name),
    changesLimit: changed.some(([, { change }]) => change === "verify"),
  };
}
