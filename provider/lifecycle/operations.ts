import { findNotServing } from "../actions/observe";
import { PendraError } from "../base/errors";
import type { Mistake } from "../base/validation";
import type { Declaration } from "../component/declaration";
import { rentalUrnOf } from "../component/names";
import { secretNames } from "../state/secrets";
import { check } from "./rental/check";
import { create } from "./rental/create";
import { remove } from "./rental/delete";
import { diff } from "./rental/diff";
import { read } from "./rental/read";
import { update } from "./rental/update";
import type { CheckRequest, CheckResult, Handlers, Operations } from "./requests";
import type { Run } from "./run";
import { readiness } from "./wait/readiness";

const HANDLERS = { rental: { check, diff, create, read, update, delete: remove }, wait: readiness };

/** For a fleet's size, the caller gives the handlers, so that only a stack with a scaled fleet loads them. */
export function operationsOf(run: Run, entry: "rental" | "wait" | Handlers<Run>): Operations {
  const handlers: Handlers<Run> = typeof entry === "string" ? HANDLERS[entry] : entry;
  const check = async (request: CheckRequest): Promise<CheckResult> => {
    declare(run, request.declaration);
    const { inputs, failures } = await handlers.check(run, request);
    // The engine prints the value of the property that a failure names.
    const shown = (property: string): string =>
      secretNames(request.declaration).some((name) => property.startsWith(name)) ? "" : property;
    const clean = ({ property, reason }: Mistake): Mistake => ({
      property: shown(property),
      reason: run.log.clean(reason),
    });
    return { inputs, failures: failures.map(clean) };
  };
  /** A delete must know whether a call that changes the state has failed, so those give their URN. */
  const fail = (urn?: string) => (error: unknown) => {
    if (urn) run.journal.failed(rentalUrnOf(urn));
    if (error instanceof PendraError) error.stack = error.message = run.log.clean(error.message);
    throw error;
  };
  return {
    check: (request) => check(request).catch(fail()),
    diff: (request) => handlers.diff(run, request).catch(fail()),
    create: (request) => handlers.create(run, request).catch(fail(request.urn)),
    read: (request) => handlers.read(run, request).catch(fail()),
    update: (request) => handlers.update(run, request).catch(fail(request.urn)),
    delete: (request) => handlers.delete(run, request).catch(fail()),
  };
}

function declare(
  run: Pick<Run, "queue" | "state" | "channel" | "journal" | "connection" | "signal">,
  declaration: Declaration,
): void {
  if (declaration.refusal) throw new PendraError(declaration.refusal);
  const keeper = (["protect", "retainOnDelete"] as const).find((name) => declaration.options?.[name]);
  if (keeper && declaration.fleet?.isScaled) {
    throw new PendraError(
      `scale can't be used with the ${keeper} option, which may come from a parent or a transform, since the ` +
        "fleet couldn't then stop a GPU. Remove the option, or use count.",
    );
  }
  if (declaration.programFailed) run.queue.close("The program has failed.");
  run.state.stack = declaration.stack ?? run.state.stack ?? "";
  if (!declaration.isUpdate) return;
  // It is needed only later, and this hides the time that it takes.
  void run.state.atStart();
  const { channel, journal, signal } = run;
  channel.answerWith(
    async (gpus) => journal.rentalWithId(gpus[0]?.id) && findNotServing(run.connection, gpus, signal),
  );
}
