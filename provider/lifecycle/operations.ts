import { PendraError } from "../base/errors";
import { printable } from "../base/text";
import { type EntryKind, rentalUrnOf } from "../component/names";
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

const RULES = { rental: { check, diff, create, read, update, remove }, wait: readiness };

export function operationsOf(run: Run, kind: EntryKind): Operations {
  const rules = RULES[kind];

  async function redacting<T>(work: () => T | Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof PendraError) error.stack = error.message = run.secrets.redact(error.message);
      throw error;
    }
  }

  /** For the calls that change the state. A delete must know whether one of them has failed. */
  async function writing<T>(urn: string, work: () => T | Promise<T>): Promise<T> {
    const rentalUrn = rentalUrnOf(urn);
    try {
      const result = await redacting(work);
      if (kind === "rental" && run.entries.get(urn)?.failed) run.entries.record(urn, { failed: false });
      return result;
    } catch (error) {
      run.entries.record(rentalUrn, { failed: true });
      throw error;
    } finally {
      run.stack.markStale();
    }
  }

  return {
    check: (request) =>
      redacting(async () => {
        declare(run, request);
        const { inputs, failures } = await rules.check(run, request);
        const secrets = secretNames(request.declaration);
        const clean = (reason: string): string => run.secrets.redact(printable(reason));
        return {
          inputs,
          failures: failures.map(({ property, reason }) => ({
            // The engine prints the value of the property that a failure names.
            property: secrets.some((name) => property.startsWith(name)) ? "" : property,
            reason: clean(reason),
          })),
        };
      }),
    diff: (request) => redacting(() => rules.diff(run, request)),
    create: (request) => writing(request.urn, () => rules.create(run, request)),
    read: (request) => redacting(() => rules.read(run, request)),
    update: (request) => writing(request.urn, () => rules.update(run, request)),
    delete: (request) => redacting(() => rules.remove(run, request)),
  };
}

function declare(run: Run, { urn, declaration }: CheckRequest): void {
  if (declaration.refusal) throw new PendraError(declaration.refusal);
  if (declaration.programFailed) run.stopRenting("The program has failed.");
  run.declarations.set(urn, declaration);
  run.stack.name = declaration.stack ?? run.stack.name;
  if (declaration.isUpdate) {
    // It is needed only later, and this hides the time that it takes.
    void run.stack.atStart();
    run.peerLooks.startAnswering();
  }
  run.stack.markStale();
}
