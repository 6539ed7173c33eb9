import type { BusyWorld } from "./traffic";

export interface Call {
  world: BusyWorld;
  key: string;
  organisation: string;
  /** The decoded `{id}` in the path. */
  id: string;
  query: URLSearchParams;
  body: Record<string, unknown>;
  /** The `X-Pendra-Worker-Id` header. */
  pinnedWorkerId?: string;
  requestId: string;
}

/** By name, such as `GET /compute/instances/{id}`. Each returns the JSON body or an Inference, or throws a Refusal. */
export type Routes = Record<string, (call: Call) => unknown>;

/** An answer that is in flight until whoever delivers it calls `finish`. */
export class Inference {
  constructor(
    /** The body, in the pieces in which it is sent. */
    readonly parts: string[],
    readonly headers: Record<string, string>,
    readonly finish: (outcome?: "cancelled") => void,
  ) {}
}

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly extra: { type?: string; headers?: Record<string, string> } = {},
  ) {
    super(message);
  }

  /** Pendra has two shapes of error. */
  get body(): object {
    const { message, extra } = this;
    return extra.type ? { error: { message, type: extra.type } } : { detail: message };
  }
}

export function wholeNumber(
  query: URLSearchParams,
  name: string,
  fallback: number,
  [least, most]: [number, number],
): number {
  const value = Number(query.get(name) ?? fallback);
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new Refusal(422, `${name} must be from ${least} to ${most}`);
}

/** One page, newest first, of the items that pass. `items` is oldest first. */
export function pageOf<T>(items: T[], query: URLSearchParams, passes: (item: T) => boolean): T[] {
  const limit = wholeNumber(query, "limit", 50, [1, 1000]);
  let skip = wholeNumber(query, "offset", 0, [0, Infinity]);
  const page: T[] = [];
  for (let index = items.length - 1; index >= 0 && page.length < limit; index--) {
    const item = items[index] as T;
    if (passes(item) && skip-- <= 0) page.push(item);
  }
  return page;
}

/** A test of one value against an optional query parameter. */
export function filterBy(query: URLSearchParams, name: string): (value: string) => boolean {
  const wanted = query.get(name);
  return (value) => wanted === null || value === wanted;
}
