import { stringify } from "csv-stringify/sync";
import type { Reporter } from "../../base/reporter";
import { printable } from "../../base/text";
import { layOut, type Text } from "./table";

export function printTable(head: string[], rows: Text[][]): void {
  console.log(
    layOut(
      head.map((title) => ({ title })),
      rows,
    ).join("\n"),
  );
}

export function printJson(value: unknown): void {
  // JSON escapes only the first block of control characters, and terminals act on the second too.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  console.log(JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escape));
}

export function printCsv(head: string[], rows: Text[][]): void {
  const text = rows.map((row) =>
    row.map((cell) => (typeof cell === "string" ? printable(cell).trim() : cell)),
  );
  process.stdout.write(stringify([head, ...text], { escape_formulas: true }));
}

/** For people, so on standard error, where it can't spoil JSON or CSV. */
export function note(text: string): void {
  console.error(printable(text));
}

/** Tells a person what a rule is doing. Progress that repeats is said once. */
export function terminalReporter(): Reporter {
  let last: string | undefined;
  const progress = (text: string): void => {
    if (text !== last) note((last = text));
  };
  return { progress, info: note, warn: note };
}
