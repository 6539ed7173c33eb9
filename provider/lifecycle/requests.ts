// What a front end asks of the lifecycle, and what it gets back.

import type { Declaration } from "../component/declaration";
import type { Properties } from "../component/values";

export interface CheckRequest {
  urn: string;
  /** Empty when the entry is about to be created, also as a replacement. */
  olds: Properties;
  news: Properties;
  declaration: Declaration;
}

export interface CreateRequest {
  urn: string;
  /** As `check` returned them. */
  inputs: Properties;
}

/** For `read` and `delete`. A dynamic provider isn't told the URN. */
export interface EntryRequest {
  urn?: string;
  id: string;
  outputs: Properties;
}

/** For `diff` and `update`. */
export interface ChangeRequest extends EntryRequest, CreateRequest {
  urn: string;
}

export interface CheckResult {
  inputs: Properties;
  failures: { property: string; reason: string }[];
}

export interface DiffResult {
  changes: boolean;
  replaces: string[];
}

/** An entry for the state. Outputs that are secret come wrapped as Pulumi's protocol wraps them. */
export interface EntryResult {
  id: string;
  outputs: Properties;
}
