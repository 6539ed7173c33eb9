import * as pulumi from "../program/pulumi";
import { PendraError } from "../api/errors";
import { configKey } from "../program/config";
import { isMocked, withoutTrace } from "../program/internals";
import { queries, type Query, TOKEN_PREFIX } from "./registry";

/** The arguments of a data source's `…Output` form: each may be an Input. */
export type InputsOf<Args> = {
  [Name in keyof Args]:
    | pulumi.Input<Args[Name]>
    | (NonNullable<Args[Name]> extends (infer Item)[] ? pulumi.Input<Item>[] : never);
};

/** For a data source that takes no arguments. */
export type NoArgs = Record<string, never>;

/** Makes the Promise form of a data source. */
export function dataSource<Args extends object, Result>(
  name: string,
  query: Query<Result>,
): Record<never, never> extends Args ? (args?: Args) => Promise<Result> : (args: Args) => Promise<Result> {
  queries.set(name, query);
  return async (args?: Args): Promise<Result> => {
    // A unit test must never reach Pendra, whatever key its machine has.
    if (isMocked())
      return ((await pulumi.invoke(TOKEN_PREFIX + name, { ...args })) as { result: Result } | undefined)
        ?.result as Result;
    try {
      // Loaded on first use, so that a program with no data source doesn't pay for zod and undici.
      const { Api, clientFor } = await import("./api");
      return await query(new Api(name, args, () => clientFor(configKey())));
    } catch (error) {
      throw error instanceof PendraError ? withoutTrace(error) : error;
    }
  };
}

/** Makes the `…Output` form of a data source, which waits for its arguments. */
export function outputForm<Args extends unknown[], Result>(
  source: (...args: Args) => Promise<Result>,
): (...args: { [Index in keyof Args]: pulumi.Input<InputsOf<Args[Index]>> }) => pulumi.Output<Result> {
  return (...args) => pulumi.output(args).apply((known) => source(...(known as Args)));
}
