import { recoverStack, type Recovery, toRecover, undone } from "../../actions/recover";
import { attempt, optional, PendraError } from "../../base/errors";
import { cliBackend } from "../../engine/backend";
import { type CommandResult, connect } from "../command";
import { holdersOf, listStacks, readBackend, whyUnreadable } from "../stacks/read";
import { ask, linesOf, note, terminalReporter } from "../terminal/output";

type Options = { stack?: string; all?: boolean; yes?: boolean };

export async function run(options: Options): Promise<CommandResult> {
  const results = await (options.all ? recoverAll(options) : recoverOne(options));
  const nothing = `Nothing to recover: ${options.all ? "no stack has a" : "the stack has no"} pending create of a GPU.`;
  const text = (): string => linesOf(results.map(({ detail }) => detail)) || nothing;
  return { json: results, text, needsPerson: results.some(({ cleared }) => !cleared) };
}

/** A stack that can't be recovered, as while it is being updated, doesn't hold up the others. */
async function recoverAll({ yes }: Options): Promise<Recovery[]> {
  const byName = await readBackend();
  const stacks = [...byName.values()];
  const failures = whyUnreadable(stacks);
  const pending = [...byName].filter(([, stack]) => toRecover(stack).length > 0);
  // Pulumi clears a pending create by a refresh, which would take its config from whatever project is here.
  const here = new Set(pending.length > 0 ? await optional(listStacks("project")) : []);
  // Another stack may have adopted a lost rental.
  const held = new Set(holdersOf(stacks).keys());

  const results = failures.map((failure) => undone("", failure));
  for (const [name, stack] of pending) {
    const obstacle =
      failures.length > 0
        ? `A stack that can't be read may hold its GPU. If none does, run \`npx pulumi-pendra recover --stack ${name}\`.`
        : !here.has(name) && "Run `npx pulumi-pendra recover` in its project's folder.";
    note(`${name}:`);
    const outcome = obstacle
      ? new PendraError(`It has a pending create of a GPU. ${obstacle}`)
      : await attempt(recoverOne({ stack: name, yes }, held));
    const own =
      outcome instanceof PendraError ? [undone(toRecover(stack)[0]?.urn ?? "", outcome.message)] : outcome;
    results.push(...own.map((result) => ({ ...result, detail: `${name}: ${result.detail}` })));
  }
  return results;
}

async function recoverOne({ stack, yes }: Options, heldElsewhere?: Set<string>): Promise<Recovery[]> {
  // A pipeline calls this on every stack, and a clean one needs no key.
  if (toRecover(await cliBackend.exportStack(stack)).length === 0) return [];
  const confirm = async (): Promise<boolean> => yes || ask("Go ahead?");
  return recoverStack(connect(), cliBackend, { stack, report: terminalReporter(), heldElsewhere, confirm });
}
