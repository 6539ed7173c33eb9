import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { isObject, omitNullish } from "./collections";
import { PendraError } from "./errors";
import { listed } from "./text";

// What users type is checked with these, so that resources and data sources accept the same things.

const LONGEST_TEXT = 200;
const LONGEST_LIST = 100;

const expected = (what: string): { error: (issue: { input?: unknown }) => string } => ({
  error: ({ input }) => (input === undefined ? "is required" : `must be ${what}`),
});

export const text = z
  .string(expected("a string"))
  .trim()
  .min(1, "is empty")
  .max(LONGEST_TEXT, `is over ${LONGEST_TEXT} characters long`);

/** One value or a list of them, as a list. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  const list = z.array(z.unknown()).max(LONGEST_LIST, `has over ${LONGEST_LIST} items`).pipe(z.array(item));
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), list);
}

/** A number, or the string that `config.get` makes of one. */
export function numeric(what: string, accepts: (value: number) => boolean): z.ZodType<number> {
  return z.preprocess(
    (value) => (typeof value === "string" && value.trim() !== "" ? Number(value) : value),
    z.custom<number>((value) => typeof value === "number" && accepts(value), expected(what)),
  );
}

export function wholeNumber(least: number, most: number): z.ZodType<number> {
  const what = `a whole number from ${least} ${most === Infinity ? "up, or Infinity" : `to ${most}`}`;
  return numeric(what, (value) => value >= least && value <= most && Math.floor(value) === value);
}

export const price = numeric("a number of pounds above 0", (value) => value > 0 && Number.isFinite(value));

export function oneOf<const T extends string>(...words: [T, ...T[]]): z.ZodType<T> {
  return z.preprocess(
    (value) => (typeof value === "string" ? value.trim().toLowerCase() : value),
    z.enum(words, expected(`one of ${listed(words)}`)),
  );
}

export function nearest(name: string, names: readonly string[]): string | undefined {
  const folded = names.map((candidate) => candidate.toLowerCase());
  return names[folded.indexOf(closest(name.slice(0, LONGEST_TEXT).toLowerCase(), folded))];
}

/** Unlike `z.object`, this keeps each argument's doc comment in the built declarations. */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.object(shape) as z.ZodObject<Shape>;
}

export interface Mistake {
  property: string;
  reason: string;
}

export function describeMistakes(mistakes: Mistake[]): string {
  return mistakes.map(({ reason }) => reason).join(" ");
}

/** Parses named arguments. A null one counts as left out, and an unknown name is told the right one. */
export function parseArguments<Schema extends z.ZodObject>(
  schema: Schema,
  given: object,
): { values?: z.infer<Schema>; mistakes: Mistake[] } {
  const names = Object.keys(schema.shape);
  const present = omitNullish(given);
  const mistakes = Object.keys(present)
    .filter((name) => !names.includes(name))
    .map((name) => ({ property: name, reason: `${name} isn't a known name. ${suggestName(name, names)}` }));
  const { data, error } = schema.safeParse(present);
  for (const { path, message } of error?.issues ?? []) {
    mistakes.push({ property: String(path[0]), reason: `${path.join(".")} ${message}.` });
  }
  return { values: mistakes.length === 0 ? data : undefined, mistakes };
}

/** The same, for arguments whose mistakes are one error. */
export function requireArguments<T extends z.ZodObject>(of: string, schema: T, given: unknown): z.infer<T> {
  if (!isObject(given))
    throw new PendraError(`${of} needs an object with ${listed(Object.keys(schema.shape))}.`);
  const { values, mistakes } = parseArguments(schema, given);
  if (!values) throw new PendraError(`In ${of}, ${describeMistakes(mistakes)}`);
  return values;
}

/** The dotted path of the first field that didn't fit a schema. */
export const faultyField = ({ issues }: z.ZodError): string | undefined =>
  issues[0]?.path.join(".") || undefined;

function suggestName(name: string, names: string[]): string {
  const plain = name.replace(/[_-]/g, "").toLowerCase();
  const closest = nearest(plain, names);
  const guess =
    names.find((known) => known.toLowerCase().startsWith(plain)) ??
    (closest && distance(plain, closest.toLowerCase()) <= 3 && closest);
  return guess ? `Did you mean ${guess}?` : `The names are: ${listed(names)}.`;
}
