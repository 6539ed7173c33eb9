import type { Declaration } from "../../component/declaration";
import { type SharedSet, sharedSet } from "../../engine/peers";

// The engine tells a dynamic provider nothing of an entry but its inputs, and tells the program nothing until the
// entry is done. This is what the two say to each other besides.

/** What a program passes as the input `__pendra`. */
export interface DeclarationInput extends Declaration {
  urn: string;
  /** `options.replacementTrigger` as JSON, since the engine would take a bare `UNKNOWN` for an unknown input. */
  trigger?: string;
}

export function readDeclaration(input: unknown): Partial<DeclarationInput> {
  const { trigger = "null", ...declared } = (input ?? {}) as Partial<DeclarationInput>;
  const replacementTrigger: unknown = JSON.parse(trigger) ?? undefined;
  return { ...declared, options: { ...declared.options, replacementTrigger } };
}

/** The entries that the providers of one run have begun to check, for the program's gate. */
export const checkedEntries = (engineAddress: string): SharedSet => sharedSet(`${engineAddress}-checked`);
