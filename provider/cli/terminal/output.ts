import { fstatSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import type { Reporter } from "../../base/reporter";
import { printable } from "../../base/text";
import { couldNot } from "../files";

/** Writes to standard output. Node's own stream takes a short write to a file for a whole one. */
export function print(text: string): void {
  try {
    if (fstatSync(1).isFile()) writeFileSync(1, text);
    else process.stdout.write(text);
  } catch (error) {
    throw couldNot("write the output", error);
  }
}

export function asJson(value: unknown): string {
  // JSON escapes only the first block of control characters, and terminals act on the second too.
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escape);
}

/** For people, so on standard error, where it can't spoil JSON or CSV. */
export const note = (text: string): void => console.error(printable(text));

/** Lines of someone else's text, without those that don't apply. */
export const linesOf = (lines: unknown[]): string =>
  lines.filter(Boolean).map(String).map(printable).join("\n");

/** Tells a person what a rule is doing. Progress that repeats is said once. */
export function terminalReporter(): Reporter {
  let last: string | undefined;
  const progress = (text: string): void => {
    if (text !== last) note((last = text));
  };
  return { progress, info: note, warn: note };
}

/** Asks a question whose default answer is no. */
export async function confirm(question: string): Promise<boolean> {
  const isAgreed = await ask(question);
  if (!isAgreed) console.error("Nothing was changed. To go ahead without being asked, add --yes.");
  return isAgreed;
}

export async function ask(question: string): Promise<boolean> {
  // An earlier question has closed the input, unless a person is at it.
  if (process.stdin.destroyed) return false;
  process.stderr.write(`${question} [y/N] `);
  // With no input at all, the loop ends without a line, and that is a no.
  const lines = createInterface({ input: process.stdin });
  for await (const line of lines) {
    lines.close();
    if (!process.stdin.isTTY) process.stdin.destroy();
    return /^y(es)?$/i.test(line.trim());
  }
  return false;
}
