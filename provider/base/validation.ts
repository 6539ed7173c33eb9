import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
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
  const present = Object.entries(given).filter(([, value]) => value !== null && value !== undefined);
  const mistakes = present
    .filter(([name]) => !names.includes(name))
    .map(([property]) => ({
      property,
      reason: `${property} isn't a known name. ${suggestName(property, names)}`,
    }));

  const { data, error } = schema.safeParse(Object.fromEntries(present));
  for (const { path, message } of error?.issues ?? []) {
    mistakes.push({ property: String(path[0]), reason: `${path.join(".")} ${message}.` });
  }
  return { values: mistakes.length === 0 ? data : undefined, mistakes };
}

function suggestName(name: string, names: string[]): string {
  const plain = name.replace(/[_-]/g, "").toLowerCase();
  const guess = names.find((known) => known.toLowerCase().startsWith(plain)) ?? nearest(plain, names);
  const isClose =
    guess && (guess.toLowerCase().startsWith(plain) || distance(plain, guess.toLowerCase()) <= 3);
  return isClose ? `Did you mean ${guess}?` : `The names are: ${listed(names)}.`;
}
