import { stripVTControlCharacters } from "node:util";

const LONGEST_QUOTE = 500;

/** Makes text safe to print: no keys, terminal escapes, control characters or Pulumi colour directives. */
export function printable(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]+/gu, " ")
    .replace(/pdr_sk_[\w-]+/g, "[key]")
    .replaceAll("<{%", "<{ %");
}

/** Someone else's words, cut to a length that fits in a message. */
export function quote(text: string): string {
  const cut = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text;
  return `"${printable(cut).trim()}"`;
}

export function listed(items: readonly string[], most: number = 40): string {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${items.length - most} more` : shown || "none";
}

/** Undefined for text that isn't JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Joins the sentences that apply. */
export const sentences = (...parts: unknown[]): string => parts.filter(Boolean).join(" ");
