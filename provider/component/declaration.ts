import type { Membership } from "./fleet";

/** An entry's resource options as the engine applies them. It passes none of these to a provider. */
export interface EntryOptions {
  createTimeout?: string;
  deleteBeforeReplace?: boolean;
  deletedWith?: boolean;
  protect?: boolean;
  retainOnDelete?: boolean;
  /** The engine applies this option only to providers that say which inputs changed. */
  replaceOnChanges?: string[];
  additionalSecretOutputs?: string[];
  /** Its plain value. One that is secret or not known yet is `UNKNOWN`, which equals no stored one. */
  replacementTrigger?: unknown;
}

/** What `check` adds to a rental's inputs as `pendra`, for policies and for `cost`. */
export interface InputNotes {
  retainOnDelete?: boolean;
  /** The id of the spare that it will take in place of renting. */
  keeps?: string;
}

/** What the program says of an entry, beyond its inputs. It reaches `check`, and never causes a diff. */
export interface Declaration {
  /** The stack's full name, by which its state can be read. */
  stack?: string;
  /** True during an `up`, as against a preview. */
  isUpdate?: boolean;
  options?: EntryOptions;
  /** The names of the inputs that are secret. */
  secretInputs?: string[];
  /** The fleet that the GPU is a member of. */
  fleet?: Membership;
  /** The fingerprint of the API key that the program saw. */
  keyFingerprint?: string;
  /** The program has declared no GPU that the engine has yet to be given. */
  isLast?: boolean;
  /** The `adoptId` of each GPU that is still to come. A delete or an expiry may be due before its `check`. */
  laterAdoptions?: string[];
  /** The program has thrown. The engine learns that only when it exits, which a long queue would put off. */
  programFailed?: boolean;
  /** Why the front end can't work safely. It fails `check`, which a destroy never calls. */
  refusal?: string;
}
