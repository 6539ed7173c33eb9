import { sharedSet } from "./peers";

// Under `--continue-on-error`, Pulumi skips a resource whose dependency has failed, and since 3.271 doesn't show it
// to its provider. A GPU that was renamed would then look removed. Only a front end sees the engine's answers, so it
// notes them for the providers.

export interface Outcomes {
  /** Some resource of the program has failed. A plugin sees only that a GPU with dependencies wasn't made. */
  note(outcome: "failure" | "skip"): void;
  noteExisting(urn: string): void;
  /** Whether a failure may be why the provider hasn't been asked for this rental, or for its successor. */
  mayHide(urn: string | undefined): boolean;
}

export function outcomesOf(engineAddress: string): Outcomes {
  const { add, has } = sharedSet(`${engineAddress}-outcomes`);
  // A destroy that runs the program also makes no new GPU, but what it deletes is in that program.
  return {
    note: add,
    noteExisting: add,
    mayHide: (urn) => has("failure") || (has("skip") && !has(urn ?? "")),
  };
}
