import { EXIT } from "../exit-codes";
import { connect } from "../organisation/connect";
import { survey } from "../stacks/live";
import { readStacks, type StackOptions } from "../stacks/read";
import { assess } from "../status/assess";
import { describeStatus } from "../status/print";
import { printJson } from "../terminal/output";

export interface StatusOptions extends StackOptions {
  json?: boolean;
}

export async function status(options: StatusOptions): Promise<number> {
  const connection = connect();
  const result = await assess(connection, await survey(connection, () => readStacks(options)));
  if (options.json) printJson(result);
  else console.log(describeStatus(result, options.all));
  return result.problems.length > 0 ? EXIT.finding : EXIT.ok;
}
