import { locateEngine } from "./location";
import { sharedSet } from "./peers";

// Under `--continue-on-error`, Pulumi skips a resource whose dependency has failed, and since 3.271 doesn't show it
// to its provider. A GPU that was renamed would then look removed. Only a front end sees the engine's answers, so it
// notes them for the providers.

export interface Outcomes {
  /** Some resource has failed, or was skipped. One that `--target` or a destroy doesn't create looks the same. */
  noteSkipped(): void;
  noteRental(urn: string): void;
  /** Whether a failure may be why the provider hasn't been asked for this rental, or for its successor. */
  mayHide(urn: string | undefined): boolean;
}

export function outcomesOf(engineAddress: string): Outcomes {
  const { add, has } = sharedSet(`${engineAddress}-outcomes`);
  return {
    noteSkipped: () => add("skipped"),
    noteRental: add,
    mayHide: (urn) => has("skipped") && !has(urn ?? "") && mayContinueOnError(),
  };
}

/** Any other `up` deletes nothing after a failure, and a destroy means to delete everything. */
function mayContinueOnError(): boolean {
  const { args } = locateEngine();
  const settings = [args, Object.keys(process.env)].join();
  return !args || (args.some((arg) => /^up(date)?$/.test(arg)) && /continue.on.error/i.test(settings));
}
