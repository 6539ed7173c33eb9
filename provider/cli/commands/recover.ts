import { recoverStack, type Recovery, toRecover } from "../../actions/recover";
import { attempt, optional, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import { cliBackend } from "../../engine/backend";
import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { holdersOf, listStacks, readBackend, whyUnreadable } from "../stacks/read";
import { ask } from "../terminal/confirm";
import { note, terminalReporter } from "../terminal/output";

interface Options {
  stack?: string;
  all?: boolean;
  yes?: boolean;
}

export async function run(options: Options): Promise<CommandResult> {
  const results = await (options.all ? recoverAll(options) : recoverOne(options.stack, options));
  const nothing = `Nothing to recover: ${options.all ? "no stack has a" : "the stack has no"} pending create of a GPU.`;
  return {
    json: results,
    text: () => results.map(({ detail }) => printable(detail)).join("\n") || nothing,
    needsPerson: results.some(({ cleared }) => !cleared),
  };
}

/** A stack that can't be recovered, as while it is being updated, doesn't hold up the others. */
async function recoverAll(options: Options): Promise<Recovery[]> {
  const stacks = await readBackend();
  const undone = (urn: string, detail: string): Recovery => ({
    urn,
    rentalId: null,
    stopped: false,
    cleared: false,
    detail,
  });
  const failures = whyUnreadable([...stacks.values()]).map((failure) => undone("", failure));
  const pending = [...stacks].flatMap(([name, stack]) =>
    toRecover(stack)
      .slice(0, 1)
      .map(({ urn }) => ({ name, urn })),
  );
  // Pulumi clears a pending create by a refresh, which would take its config from whatever project is here.
  const here = new Set(pending.length > 0 ? await optional(listStacks("project")) : []);
  // Another stack may have adopted a lost rental.
  const held = new Set(holdersOf([...stacks.values()]).keys());

  const results = [...failures];
  for (const { name, urn } of pending) {
    const obstacle =
      failures.length > 0
        ? `A stack that can't be read may hold its GPU. If none does, run \`npx pulumi-pendra recover --stack ${name}\`.`
        : !here.has(name) && "Run `npx pulumi-pendra recover` in its project's folder.";
    note(`${name}:`);
    const outcome = obstacle
      ? new PendraError(`It has a pending create of a GPU. ${obstacle}`)
      : await attempt(recoverOne(name, options, held));
    const own = outcome instanceof PendraError ? [undone(urn, outcome.message)] : outcome;
    results.push(...own.map((result) => ({ ...result, detail: `${name}: ${result.detail}` })));
  }
  return results;
}

async function recoverOne(
  stack: string | undefined,
  { yes }: Options,
  heldElsewhere?: Set<string>,
): Promise<Recovery[]> {
  // A pipeline calls this on every stack, and a clean one needs no key.
  if (toRecover(await cliBackend.exportStack(stack)).length === 0) return [];
  const report = terminalReporter();
  return recoverStack(connect(), cliBackend, {
    stack,
    report,
    heldElsewhere,
    confirm: async () => yes || ask("Go ahead?"),
  });
}
