import { PendraError } from "../base/errors";
import type { Rental } from "./schemas/compute";

/** Pendra answered with a status that isn't a success. */
export class ApiError extends PendraError {
  /** The HTTP status. */
  readonly status: number;
  /** The reply's `X-Request-Id`, for Pendra's support. */
  readonly requestId: string | undefined;
  /** How long Pendra asked us to wait. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, reply: { status: number; requestId?: string; retryAfterMs?: number }) {
    super(message);
    this.status = reply.status;
    this.requestId = reply.requestId;
    this.retryAfterMs = reply.retryAfterMs;
  }
}

/** No whole reply arrived. */
export class NetworkError extends PendraError {
  constructor(
    message: string,
    /** False only when the request provably never left this machine. */
    readonly mayHaveArrived: boolean,
  ) {
    super(message);
  }
}

/** Pendra reported success, with a body that isn't what its documentation describes. */
export class ReplyError extends PendraError {}

/** The list of rentals has rows with no id, so it can't show that a rental is absent. */
export class UnreadableRows extends ReplyError {
  constructor(
    message: string,
    /** The rest of the list. */
    readonly rentals: Rental[],
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

export const requestedPauseMs = (error: unknown): number =>
  (hasStatus(error, 429) && error.retryAfterMs) || 0;

/** Whether the same request might succeed a moment later. */
export function isTransient(error: unknown): boolean {
  if (error instanceof ApiError) return error.status >= 500 || hasStatus(error, 408, 429);
  return error instanceof NetworkError || error instanceof ReplyError;
}
