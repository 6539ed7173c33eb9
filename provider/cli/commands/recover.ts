import { isDeepStrictEqual } from "node:util";
import { recoverStack, type Recovery, toRecover } from "../../actions/recover";
import { attempt, optional, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import { cliBackend } from "../../engine/backend";
import { EXIT } from "../exit-codes";
import { connect } from "../organisation/connect";
import { holdersOf, listStacks, readStacks } from "../stacks/read";
import { confirm } from "../terminal/confirm";
import { note, printJson, terminalReporter } from "../terminal/output";

export interface RecoverOptions {
  stack?: string;
  all?: boolean;
  yes?: boolean;
  json?: boolean;
}

export async function recover(options: RecoverOptions): Promise<number> {
  const results = await (options.all ? recoverAll(options) : recoverOne(options.stack, options));
  if (options.json) printJson(results);
  else if (results.length === 0)
    console.log(
      `Nothing to recover: ${options.all ? "no stack has a" : "the stack has no"} pending create of a GPU.`,
    );
  else for (const { detail } of results) console.log(printable(detail));
  return results.every(({ cleared }) => cleared) ? EXIT.ok : EXIT.finding;
}

/** A stack that can't be recovered, as while it is being updated, doesn't hold up the others. */
async function recoverAll(options: RecoverOptions): Promise<Recovery[]> {
  const names = await listStacks("backend");
  const stacks = await readStacks({ stack: names });
  const pending = stacks.map(toRecover);
  if (pending.flat().length === 0) return [];
  // Pulumi clears a pending create by a refresh, which would take its config from whatever project is here.
  const here = new Set(await optional(listStacks("project")));
  // Another stack may have adopted a lost rental.
  const held = new Set(holdersOf(stacks).keys());

  const results: Recovery[] = [];
  for (const [index, name] of names.entries()) {
    const [first] = pending[index] ?? [];
    if (!first) continue;
    note(`${name}:`);
    const outcome = here.has(name)
      ? await attempt(recoverOne(name, options, held))
      : new PendraError(
          "It has a pending create of a GPU. Run `npx pulumi-pendra recover` in its project's folder.",
        );
    const own =
      outcome instanceof PendraError
        ? [{ urn: first.urn, rentalId: null, stopped: false, cleared: false, detail: outcome.message }]
        : outcome;
    results.push(...own.map((result) => ({ ...result, detail: `${name}: ${result.detail}` })));
  }
  return results;
}

function recoverOne(
  stack: string | undefined,
  { yes }: RecoverOptions,
  heldElsewhere?: Set<string>,
): Promise<Recovery[]> {
  const mayGoAhead = (): Promise<boolean> => (yes ? Promise.resolve(true) : confirm("Go ahead?"));
  return recoverStack(connect(), cliBackend, {
    stack,
    report: terminalReporter(),
    confirm: mayGoAhead,
    heldElsewhere,
  });
}
