import { attempt, orThrow } from "../base/errors";
import { TOKEN_PREFIX } from "../component/names";
import type { ArgsOf, QueryName, ResultOf } from "../queries";
import { configKey } from "./config";
import { isMocked, plainErrors, sdkProblem } from "./internals";
import * as pulumi from "./sdk";

/** The arguments of a data source's `…Output` form: each may be an Input. */
export type InputsOf<Args> = {
  [Name in keyof Args]:
    | pulumi.Input<Args[Name]>
    | (NonNullable<Args[Name]> extends (infer Item)[] ? pulumi.Input<Item>[] : never);
};

type DataSource<Args, Result> =
  Record<never, never> extends Args ? (args?: Args) => Promise<Result> : (args: Args) => Promise<Result>;

/** Makes the Promise form of a data source. */
export function dataSource<Name extends QueryName>(name: Name): DataSource<ArgsOf<Name>, ResultOf<Name>> {
  return (args?: object) => call(name, args) as Promise<ResultOf<Name>>;
}

async function call(name: QueryName, args: object | undefined): Promise<unknown> {
  const [token, isTest, problem] = [TOKEN_PREFIX + name, isMocked(), sdkProblem()];
  if (problem) throw new pulumi.RunError(problem);
  // A unit test must never reach Pendra, whatever key its machine has.
  if (isTest) return ((await pulumi.invoke(token, { ...args })) as { result: unknown } | undefined)?.result;
  // Loaded on first use, so that a program with no data source doesn't pay for zod and undici.
  const { runQuery, clientFor } = await import("../queries");
  const result = await attempt(runQuery(token, args, () => clientFor(configKey())));
  return plainErrors(() => orThrow(result));
}

/** Makes the `…Output` form of a data source, which waits for its arguments. */
export function outputForm<Args extends unknown[], Result>(
  source: (...args: Args) => Promise<Result>,
): (...args: { [Index in keyof Args]: pulumi.Input<InputsOf<Args[Index]>> }) => pulumi.Output<Result> {
  return (...args) => pulumi.output(args).apply((known) => source(...(known as Args)));
}
