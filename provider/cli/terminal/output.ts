import { fstatSync, writeFileSync } from "node:fs";
import { messageOf, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { printable } from "../../base/text";

/** Writes to standard output. Node's own stream takes a short write to a file for a whole one. */
export function print(text: string): void {
  try {
    if (fstatSync(1).isFile()) writeFileSync(1, text);
    else process.stdout.write(text);
  } catch (error) {
    throw new PendraError(`Couldn't write the output: ${messageOf(error)}.`);
  }
}

export function asJson(value: unknown): string {
  // JSON escapes only the first block of control characters, and terminals act on the second too.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escape);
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
