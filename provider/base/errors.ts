import { printable } from "./text";

/** An expected failure. Its message gives the cause and the next step, so it carries no stack trace. */
export class PendraError extends Error {
  constructor(message: string) {
    super(printable(message));
    this.name = new.target.name;
    this.stack = this.message;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Settles with the result or with the expected failure, for callers that carry on either way. */
export async function attempt<T>(work: Promise<T>): Promise<T | PendraError> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof PendraError) return error;
    throw error;
  }
}

/** Settles with the result, or with undefined after an expected failure. */
export async function optional<T>(work: Promise<T>): Promise<T | undefined> {
  const result = await attempt(work);
  return result instanceof PendraError ? undefined : result;
}
