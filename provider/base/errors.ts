import { printable } from "./text";

/** An expected failure. Its message gives the cause and the next step, so it carries no stack trace. */
export class PendraError extends Error {
  constructor(message: string) {
    super(printable(message));
    this.name = new.target.name;
    this.stack = this.message;
  }
}

/** A value, or the expected failure that came in its place. */
export type Result<T> = T | PendraError;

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

export const unlessFailed = <T>(result: T | PendraError): T | undefined =>
  result instanceof PendraError ? undefined : result;

export const failureIn = (result: unknown): string | undefined =>
  result instanceof PendraError ? result.message : undefined;

export function orThrow<T>(result: T | PendraError): T {
  if (result instanceof PendraError) throw result;
  return result;
}

/** Settles with the result, or with undefined after an expected failure. */
export const optional = <T>(work: Promise<T>): Promise<T | undefined> => attempt(work).then(unlessFailed);
