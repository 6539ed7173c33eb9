import type { Query } from "./query";
import * as compute from "./compute";
import * as usage from "./usage";
import * as workers from "./workers";

/** Every data source, by name. */
export const queries = { ...compute, ...usage, ...workers };

export type QueryName = keyof typeof queries;
export type ArgsOf<Name extends QueryName> = NonNullable<(typeof queries)[Name]["args"]>;
export type ResultOf<Name extends QueryName> = Awaited<ReturnType<(typeof queries)[Name]["run"]>>;

/** A data source's token is this prefix and its name. */
export const TOKEN_PREFIX = "pendra:index:";

export function findQuery(token: string): { name: string; query: Query<unknown, unknown> } | undefined {
  const found = Object.entries(queries).find(([name]) => TOKEN_PREFIX + name === token);
  return found && { name: found[0], query: found[1] };
}
