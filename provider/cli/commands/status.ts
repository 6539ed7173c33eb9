import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { survey } from "../stacks/live";
import { readStacks, type StackOptions } from "../stacks/read";
import { assess } from "../status/assess";
import { describeStatus } from "../status/print";

export async function run(options: StackOptions): Promise<CommandResult> {
  const connection = connect();
  const status = await assess(connection, await survey(connection, () => readStacks(options)));
  return {
    json: status,
    text: () => describeStatus(status, options.all),
    needsPerson: status.problems.length > 0,
  };
}
