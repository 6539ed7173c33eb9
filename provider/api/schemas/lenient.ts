import { z } from "zod";
import { isObject } from "../../base/collections";

// Replies are read leniently, since a field that a job doesn't need must not fail it. An optional field that
// can't be read becomes null, and its name goes into the object's `unreadableFields`.

const DECIMAL = /^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*$/i;
const FLAGS = new Map(Object.entries({ true: true, false: false, 1: true, 0: false }));

/** Null when it is unreadable. `rescue` gets a value that `schema` refused, and may make sense of it. */
export function optional<T>(
  schema: z.ZodType<T>,
  rescue: (value: unknown) => T | null = () => null,
): z.ZodOptional<z.ZodType<T | null>> {
  return schema
    .nullable()
    .catch(({ value }) => rescue(value))
    .optional();
}

function readDecimal(value: unknown, least: number = -Infinity): number | null {
  const number = typeof value === "string" && DECIMAL.test(value) ? Number(value) : NaN;
  return Number.isFinite(number) && number >= least ? number : null;
}

export const text = optional(z.string());
export const decimal = optional(z.number(), readDecimal);
export const flag = optional(z.boolean(), (value) =>
  typeof value === "object" ? null : (FLAGS.get(String(value).trim().toLowerCase()) ?? null),
);
/** A price below zero is a placeholder, and would pass every cap. */
export const price = optional(z.number().nonnegative(), (value) => readDecimal(value, 0));
/** One of an open set of words, such as a status. */
export const word = z.string().trim().toLowerCase().min(1);
export const id = z.preprocess(
  (value) => (Number.isSafeInteger(value) ? String(value) : value),
  z.string().min(1),
);

export interface Flagged {
  /** The fields that Pendra sent in a form that couldn't be read, and that are null for that reason. */
  unreadableFields?: string[];
}

/** Named, so that the built declarations keep each field's doc comment. */
export type ObjectSchema<Shape extends z.ZodRawShape> = z.ZodType<
  z.infer<z.ZodObject<Shape, z.core.$loose>> & Flagged
>;

/** An object whose unknown fields pass through. */
export function object<Shape extends z.ZodRawShape>(shape: Shape): ObjectSchema<Shape> {
  const schema = z.looseObject(shape);
  const names = Object.keys(shape);
  return z.unknown().transform((sent, context) => {
    const { data, error } = schema.safeParse(sent);
    if (error) return refuse(context, error.issues);
    const [before, after] = [sent, data] as [Record<string, unknown>, Record<string, unknown>];
    const unreadableFields = names.filter((name) => after[name] === null && before[name] !== null);
    return unreadableFields.length > 0 ? { ...data, unreadableFields } : data;
  });
}

/** The rows that can be read. If none can, the list isn't of this kind at all, which is an error. */
export function rows<T>(row: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(z.unknown()).transform((sent, context) => {
    const results = sent.map((item) => row.safeParse(item));
    const read = results.flatMap((result) => (result.success ? [result.data] : []));
    const issues = results[0]?.error?.issues;
    return read.length === 0 && issues ? refuse(context, issues, 0) : read;
  });
}

const LIST_KEYS = ["data", "items", "results", "instances", "rentals", "workers"];

/** The array in a reply: the reply itself, or the one that an object wraps. */
export function unwrap(body: unknown): unknown {
  if (!isObject(body)) return body;
  const keys = Object.keys(body).filter((key) => Array.isArray(body[key]));
  const key = keys.length === 1 ? keys[0] : keys.find((key) => LIST_KEYS.includes(key));
  return key === undefined ? body : body[key];
}

/** A reply that is a list. */
export function list<T>(row: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess(unwrap, rows(row));
}

/** A list that is read by offset keeps every row, with an empty id if need be, or later pages would be misplaced. */
export function page<T>(row: z.ZodType<T>): z.ZodType<T[]> {
  return list(z.preprocess((sent) => (isObject(sent) ? sent : {}), row));
}

function refuse(context: z.RefinementCtx, issues: z.core.$ZodIssue[], ...prefix: number[]): never {
  for (const { path, message } of issues)
    context.addIssue({ code: "custom", path: [...prefix, ...path], message });
  return z.NEVER;
}
