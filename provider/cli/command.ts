import { chooseKey, readSettings } from "../api/settings";
import { PendraError } from "../base/errors";
import { Connection } from "../core/connection";

/** What a command found. The program prints it in the form that was asked for, and sets the exit code. */
export interface CommandResult {
  json?: unknown;
  /** With a list, each item is a line, and those that don't apply are left out. */
  text(): string | unknown[];
  needsPerson?: boolean;
}

export function connect(): Connection {
  if (chooseKey(process.env)) return new Connection(readSettings(process.env));
  const advice =
    "For a key that is in stack config, run `export PENDRA_API_KEY=$(pulumi config get pendra:apiKey)`.";
  throw new PendraError(`PENDRA_API_KEY isn't set. ${advice}`);
}
