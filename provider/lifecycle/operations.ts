import { PendraError } from "../base/errors";
import { printable } from "../base/text";
import { rentalUrnOf } from "../component/names";
import { secretNames } from "../state/secrets";
import { check } from "./rental/check";
import { create } from "./rental/create";
import { remove } from "./rental/delete";
import { diff } from "./rental/diff";
import { read } from "./rental/read";
import { update } from "./rental/update";
import type {
  ChangeRequest,
  CheckRequest,
  CheckResult,
  CreateRequest,
  DiffResult,
  EntryRequest,
  EntryResult,
} from "./requests";
import type { Run } from "./run";
import type * as size from "./size";
import * as readiness from "./wait/readiness";

export { PartialCreateError } from "./rental/create";

/** What the engine can ask of an entry. An expected failure is a PendraError, with no secret in its message. */
export interface Operations {
  check(request: CheckRequest): Promise<CheckResult>;
  diff(request: ChangeRequest): Promise<DiffResult>;
  create(request: CreateRequest): Promise<EntryResult>;
  /** Undefined drops the entry from the state. */
  read(request: EntryRequest): Promise<EntryResult | undefined>;
  update(request: ChangeRequest): Promise<EntryResult>;
  delete(request: EntryRequest): Promise<void>;
}

const HANDLERS = { rental: { check, diff, create, read, update, remove }, wait: readiness };

/** For a fleet's size, the caller gives the module, so that only a stack with a scaled fleet loads it. */
export function operationsOf(run: Run, entry: "rental" | "wait" | typeof size): Operations {
  const handlers = typeof entry === "string" ? HANDLERS[entry] : entry;

  async function redacting<T>(work: () => T | Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof PendraError) error.stack = error.message = run.log.secrets.redact(error.message);
      throw error;
    }
  }

  /** For the calls that change the state. A delete must know whether one of them has failed. */
  async function writing<T>(urn: string, work: () => T | Promise<T>): Promise<T> {
    try {
      return await redacting(work);
    } catch (error) {
      run.journal.failed(rentalUrnOf(urn));
      throw error;
    }
  }

  return {
    check: (request) =>
      redacting(async () => {
        declare(run, request);
        const { inputs, failures } = await handlers.check(run, request);
        const secrets = secretNames(request.declaration);
        const clean = (reason: string): string => run.log.secrets.redact(printable(reason));
        return {
          inputs,
          failures: failures.map(({ property, reason }) => ({
            // The engine prints the value of the property that a failure names.
            property: secrets.some((name) => property.startsWith(name)) ? "" : property,
            reason: clean(reason),
          })),
        };
      }),
    diff: (request) => redacting(() => handlers.diff(run, request)),
    create: (request) => writing(request.urn, () => handlers.create(run, request)),
    read: (request) => redacting(() => handlers.read(run, request)),
    update: (request) => writing(request.urn, () => handlers.update(run, request)),
    delete: (request) => redacting(() => handlers.remove(run, request)),
  };
}

function declare(
  run: Pick<Run, "queue" | "state" | "channel" | "covers">,
  { declaration }: CheckRequest,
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
  run.channel.answerWith((ids) => run.covers.lookForPeer(ids));
}
