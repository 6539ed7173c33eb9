import { isDeepStrictEqual } from "node:util";
import { planRecovery, type RecoveryStep } from "../../actions/recover";
import { attempt, optional, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import { parseUrn } from "../../component/names";
import type { Connection } from "../../core/connection";
import { describePrice, howToStop } from "../../core/rental/status";
import { describeDoubt } from "../../core/renting/tracing";
import { DEFAULT_DRAIN_SECONDS, drain } from "../../core/stopping/drain";
import { stopRental } from "../../core/stopping/stop";
import { cliBackend } from "../../engine/deployment";
import { clearPendingCreates, requireNoUpdate } from "../../engine/backend";
import { ourPendingCreates } from "../../state/entries";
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

interface Result {
  urn: string;
  rentalId: string | null;
  stopped: boolean;
  cleared: boolean;
  detail: string;
}

export async function recover(options: RecoverOptions): Promise<number> {
  const results = await (options.all ? recoverAll(options) : recoverStack(options.stack, options));
  if (options.json) printJson(results);
  else if (results.length === 0)
    console.log(
      `Nothing to recover: ${options.all ? "no stack has a" : "the stack has no"} pending create of a GPU.`,
    );
  else for (const { detail } of results) console.log(printable(detail));
  return results.every(({ cleared }) => cleared) ? EXIT.ok : EXIT.finding;
}

/** A stack that can't be recovered, as while it is being updated, doesn't hold up the others. */
async function recoverAll(options: RecoverOptions): Promise<Result[]> {
  const names = await listStacks("backend");
  const stacks = await readStacks({ stack: names });
  const pending = stacks.map(({ pendingCreates }) => pendingCreates);
  if (pending.flat().length === 0) return [];
  // Pulumi clears a pending create by a refresh, which would take its config from whatever project is here.
  const here = new Set(await optional(listStacks("project")));
  // Another stack may have adopted a lost rental.
  const held = new Set(holdersOf(stacks).keys());

  const results: Result[] = [];
  for (const [index, name] of names.entries()) {
    const [first] = pending[index] ?? [];
    if (!first) continue;
    note(`${name}:`);
    const outcome = here.has(name)
      ? await attempt(recoverStack(name, options, held))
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

async function recoverStack(
  stack: string | undefined,
  { yes }: RecoverOptions,
  heldElsewhere?: Set<string>,
): Promise<Result[]> {
  const before = await cliBackend.exportStack(stack);
  if (ourPendingCreates(before).length === 0) return [];
  const connection = connect();
  const target = { stack, rootUrn: before.resources.find(({ type }) => type === "pulumi:pulumi:Stack")?.urn };

  await requireNoUpdate(target);
  const [deployment, history] = await Promise.all([cliBackend.exportStack(stack), cliBackend.history(stack)]);
  const steps = await planRecovery(connection, deployment, history, terminalReporter(), heldElsewhere);
  for (const step of steps) note(describePlan(step));
  if (!yes && steps.some(({ action }) => action !== "leave") && !(await confirm("Go ahead?"))) {
    const detail = "Nothing was changed. To go ahead without being asked, add --yes.";
    return steps.map((step) => ({ ...unsettled(step), detail: `${nameOf(step)}: ${detail}` }));
  }

  // Waiting for a worker, or for an answer, gives an `up` time to take a rental back.
  const requireSameStack = async (): Promise<void> => {
    await requireNoUpdate(target);
    const idsOf = (now: typeof deployment): unknown => [
      now.resources.map(({ id }) => id),
      now.pendingCreates.length,
    ];
    if (!isDeepStrictEqual(idsOf(await cliBackend.exportStack(stack)), idsOf(deployment)))
      throw new PendraError(
        "The stack has changed since the plan was made, so nothing was stopped. Run this again.",
      );
  };
  await Promise.all(
    steps.map((step) => step.action === "stop" && drainLost(connection, step.rental.workerId)),
  );
  if (steps.some(({ action }) => action === "stop")) await requireSameStack();
  const results = await Promise.all(steps.map((step) => carryOut(connection, step)));

  // Pulumi clears a URN's pending creates oldest first, so one that must stay keeps those behind it.
  results.forEach((result, index) => {
    const isBehind = results.slice(0, index).some(({ urn, cleared }) => urn === result.urn && !cleared);
    if (!result.cleared || !isBehind) return;
    const done = result.stopped ? `rental ${result.rentalId} was stopped, but ` : "";
    result.cleared = false;
    result.detail = `${parseUrn(result.urn).name}: ${done}its pending create was left, because an earlier one must stay.`;
  });
  await clearPendingCreates(
    target,
    results.filter(({ cleared }) => cleared).map(({ urn }) => urn),
  );
  return results;
}

async function drainLost(connection: Connection, workerId: string | null | undefined): Promise<void> {
  if (workerId)
    await drain(connection, workerId, DEFAULT_DRAIN_SECONDS * 1000, { report: terminalReporter() });
}

const nameOf = ({ urn }: RecoveryStep): string => parseUrn(urn).name;

function unsettled(step: RecoveryStep): Omit<Result, "detail"> {
  return {
    urn: step.urn,
    rentalId: ("rental" in step && step.rental?.id) || null,
    stopped: false,
    cleared: false,
  };
}

async function carryOut(connection: Connection, step: RecoveryStep): Promise<Result> {
  const result = unsettled(step);
  const say = (text: string): string => `${nameOf(step)}: ${text}`;
  if (step.action === "leave") return { ...result, detail: say("its pending create was left.") };
  if (step.action === "clear")
    return { ...result, cleared: true, detail: say("its pending create was cleared.") };

  const failure = await attempt(
    stopRental(connection, { ...step.rental, seenBy: connection.client.identity }),
  );
  return failure instanceof PendraError
    ? { ...result, detail: say(failure.message) }
    : { ...result, stopped: true, cleared: true, detail: say(`rental ${step.rental.id} was stopped.`) };
}

function describePlan(step: RecoveryStep): string {
  const name = nameOf(step);
  if (step.action === "stop") {
    const { id, pricePerHourGbp } = step.rental;
    return `${name}: rental ${id}, at ${describePrice(pricePerHourGbp)}, was lost by a killed run. It will be stopped.`;
  }
  if (step.action === "leave") {
    if (!step.doubt) {
      return `${name}: this pending create has no claim, so it proves nothing. Look for its rental with \`npx pulumi-pendra orphans\`.`;
    }
    const { problem, advice } = describeDoubt(step.doubt);
    return `${name}: a GPU may be billing. ${problem} ${advice}`;
  }
  if (step.rental) {
    return (
      `${name}: rental ${step.rental.id} runs outside the state, and will be left running, since a later up has ` +
      `succeeded and it may have been removed on purpose. ${howToStop(step.rental.id)}`
    );
  }
  return `${name}: ${step.why === "spent" ? "a later run or another stack has dealt with this request" : "this request left no GPU outside the state"}. Its pending create will be cleared.`;
}
