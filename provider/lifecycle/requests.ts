import type { Mistake } from "../base/validation";
import type { Declaration } from "../component/declaration";
import type { Properties } from "../component/values";
import { type Failure, RentalError } from "../core/rental/failures";

// What a front end asks of the lifecycle, and what it gets back.

export interface CheckRequest {
  urn: string;
  /** Empty when the entry is about to be created, also as a replacement. */
  olds: Properties;
  news: Properties;
  declaration: Declaration;
}

/** An entry of the state. Outputs that are secret go to it wrapped as Pulumi's protocol wraps them. */
export interface Entry {
  /** A dynamic provider isn't told it for a `read` or a `delete`. */
  urn?: string;
  id: string;
  outputs: Properties;
}

/** The inputs are as `check` returned them. */
export type CreateRequest = { urn: string; inputs: Properties };
export type ChangeRequest = Entry & CreateRequest;
export type CheckResult = { inputs: Properties; failures: Mistake[] };
export type DiffResult = { changes: boolean; replaces: string[] };

/** What the engine can ask of an entry. An expected failure is a PendraError, with no secret in its message. */
export interface Operations {
  check(request: CheckRequest): Promise<CheckResult>;
  diff(request: ChangeRequest): Promise<DiffResult>;
  create(request: CreateRequest): Promise<Entry>;
  /** Undefined drops the entry from the state. */
  read(request: Entry): Promise<Entry | undefined>;
  update(request: ChangeRequest): Promise<Entry>;
  delete(request: Entry): Promise<void>;
}

export const METHODS = ["check", "diff", "create", "read", "update", "delete"] as const;

/** Those operations for one kind of entry, given the parts of the run that they need. */
export type Handlers<Needs> = {
  [Name in keyof Operations]: (
    run: Needs,
    ...request: Parameters<Operations[Name]>
  ) => ReturnType<Operations[Name]>;
};

/** A failed create whose entry must still be saved. After any other error the engine forgets the claim. */
export class PartialCreateError extends RentalError {
  constructor(
    failure: Failure,
    readonly entry: Entry,
  ) {
    super(failure);
  }
}
