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

export function listed(items: readonly string[]): string {
  const shown = items.slice(0, 40).join(", ");
  return items.length > 40 ? `${shown} and ${items.length - 40} more` : shown || "none";
}
