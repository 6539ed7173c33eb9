import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import type { StackOptions } from "../stacks/read";
import { describeStatus } from "../status/print";
import { readStatus } from "../status/read";

export async function run(options: StackOptions): Promise<CommandResult> {
  const status = await readStatus(connect(), options);
  return {
    json: status,
    text: () => describeStatus(status, options.all || !options.state),
    needsPerson: status.problems.length > 0,
  };
}
