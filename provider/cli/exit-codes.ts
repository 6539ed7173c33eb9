/** A pipeline must be able to tell "there is an orphan" from "I couldn't look". */
export const EXIT = { ok: 0, finding: 1, error: 2 } as const;

/** What a command found. The program prints it in the form that was asked for, and sets the exit code. */
export interface CommandResult {
  json?: unknown;
  text(): string;
  needsPerson?: boolean;
}
