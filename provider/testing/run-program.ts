import { setImmediate as yieldTurn } from "node:timers/promises";
import type { Unwrap } from "@pulumi/pulumi";
import { messageOf } from "../base/errors";
import { pendraMocks, type PendraMocksOptions } from "./mocks";
import type { LedgerEntry } from "./simulator/world";

export interface ProgramResult<Outputs> {
  /** What the program returned, with every Output resolved. Undefined if it failed. */
  outputs: Unwrap<Outputs> | undefined;
  /** What it rented, oldest first. */
  rentals: LedgerEntry[];
  /** What it threw, or why a resource was refused. As in a real preview, the first refusal ends the run. */
  errors: string[];
}

/** Runs a program to its end under `pendraMocks`, in a stack of its own, so that no run affects another. */
export async function runProgram<Outputs>(
  program: () => Outputs | Promise<Outputs>,
  { config = {}, ...options }: PendraMocksOptions & { config?: Record<string, string> } = {},
): Promise<ProgramResult<Outputs>> {
  // Loaded here, because the SDK takes most of a second, and a test that only starts a simulator needs none of it.
  const runtime = await import("@pulumi/pulumi/runtime");
  const state: object = await import("@pulumi/pulumi/runtime/state");
  const { withLocalStorage } = state as { withLocalStorage: <T>(work: () => T) => T };
  const mocks = pendraMocks(options);
  const errors: string[] = [];

  const run = async (giveUp: (outputs: undefined) => void): Promise<unknown> => {
    // The SDK leaves some promises of a failed resource unhandled, which would fail the test, so they never settle.
    const fail = (error: unknown): Promise<never> => {
      errors.push(messageOf(error));
      runtime.terminateRpcs();
      return new Promise(() => giveUp(undefined));
    };
    let declared = 0;
    const newResource: typeof mocks.newResource = (args) => {
      declared++;
      return Promise.resolve(mocks.newResource(args)).catch(fail);
    };
    await runtime.setMocks({ ...mocks, newResource }, "project", "stack");
    for (const [key, value] of Object.entries(config))
      runtime.setConfig(key.includes(":") ? key : `project:${key}`, value);
    const outputs = await runtime.runInPulumiStack(() => Promise.resolve().then(program).catch(fail));
    // A resource that no output needs may still be registering, and an `apply` of it may declare another.
    for (let seen = -1; seen !== declared; await runtime.disconnect()) seen = await yieldTurn(declared);
    return outputs;
  };
  const outputs = await new Promise((end, reject) => void withLocalStorage(() => run(end)).then(end, reject));
  return { outputs: outputs as Unwrap<Outputs>, rentals: mocks.pendra.ledger(), errors: [...errors] };
}
