import { isObject } from "../../base/collections";
import { parseJson } from "../../base/text";

export interface ErrorBody {
  /** Pendra's own words, or nothing. */
  words: string;
  /** Such as `plan_required`. */
  type?: unknown;
}

const DEEPEST = 5;
/** The first part of a `loc` says where the server looked, and is no field's name. */
const PLACES = ["body", "query", "path", "header", "cookie"];

export function readErrorBody(text: string): ErrorBody {
  const body = parseJson(text);
  if (body !== undefined) return read(body, 0);
  // A proxy's page of HTML.
  const words = text.slice(0, 2000).replace(/(<[^<>]*>|\s)+/g, " ");
  return { words: words.trim() };
}

/** Pendra's errors wrap one another: `error` and `detail` each hold words, another error, or a list of them. */
function read(value: unknown, depth: number): ErrorBody {
  if (typeof value === "string") return { words: value };
  if (depth > DEEPEST || !value || isPlain(value)) return { words: "" };
  if (!isObject(value)) return join((value as unknown[]).slice(0, 10).map((item) => read(item, depth + 1)));

  const inner = [value.error, value.detail, value.message ?? value.msg].filter((part) => part !== undefined);
  const { words, type } = join(inner.map((part) => read(part, depth + 1)));
  const said = inner.length > 0 ? words : plainFields(value);
  const field = fieldOf(value);
  return { words: field && said ? `${field}: ${said}` : said, type: type ?? value.type };
}

function join(parts: ErrorBody[]): ErrorBody {
  const words = [...new Set(parts.map((part) => part.words).filter(Boolean))].join("; ");
  return { words, type: parts.find((part) => part.type)?.type };
}

function fieldOf({ field, loc }: Record<string, unknown>): string {
  if (typeof field === "string") return field;
  const path = Array.isArray(loc) ? loc.filter(isPlain).map(String) : [];
  return path.slice(PLACES.includes(path[0] ?? "") ? 1 : 0).join(".");
}

/** An error of a shape that we don't know may still tell a person something. */
function plainFields(value: Record<string, unknown>): string {
  const fields = Object.entries(value).filter(([, field]) => isPlain(field));
  return fields.map(([name, field]) => `${name}: ${String(field)}`).join(", ");
}

const isPlain = (value: unknown): boolean => typeof value !== "object";
