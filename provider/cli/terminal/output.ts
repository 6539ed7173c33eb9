import type { Reporter } from "../../base/reporter";
import { printable } from "../../base/text";
import { asJson, print } from "./print";

export const printJson = (value: unknown): void => print(`${asJson(value)}\n`);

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
