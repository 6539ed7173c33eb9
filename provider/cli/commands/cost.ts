import { attempt, orThrow, PendraError } from "../../base/errors";
import { parseUrn } from "../../component/names";
import { type CommandResult, connect } from "../command";
import { estimate, isWithin } from "../cost/estimate";
import { parsePreview, runPreview, type StackPreview } from "../cost/preview";
import { asMarkdown, asText } from "../cost/print";
import { readTextFile } from "../files";
import { listStacks, readStacks, type Stack } from "../stacks/read";
import { note } from "../terminal/output";

type Options = { stack?: string; state?: string; all?: boolean; maxIncrease?: number; markdown?: boolean };

export async function run(file: string | undefined, options: Options): Promise<CommandResult> {
  const { maxIncrease, all } = options;
  if (file !== undefined && all)
    throw new PendraError("A preview file is of one stack, so it can't go with --all.");
  const connection = connect();
  const [previews, failures]: [StackPreview[], string[]] = [[], []];
  // One at a time, since each preview runs the whole program.
  for (const name of all ? await listStacks("project") : [options.stack]) {
    const read = await attempt(readPreviewAndState(file, name, options.state));
    if (!all || !(read instanceof PendraError)) previews.push(orThrow(read));
    else if ((await listStacks("project")).includes(name ?? "")) failures.push(`${name}: ${read.message}`);
  }

  const result = await estimate(connection, previews, failures);
  const withinLimit = maxIncrease === undefined ? null : isWithin(result, maxIncrease);
  const text = (): string => (options.markdown ? asMarkdown : asText)(result, maxIncrease);
  return {
    json: { ...result, withinLimit },
    text,
    needsPerson: withinLimit === false || failures.length > 0,
  };
}

async function readPreviewAndState(file?: string, name?: string, stateFile?: string): Promise<StackPreview> {
  if (file === undefined) note(`Previewing ${name ?? "the current stack"}…`);
  const preview = file === undefined ? await runPreview(name) : parsePreview(readTextFile(file), file);
  const stackName = name ?? (file === undefined ? [] : parseUrn(preview.urn).stack);
  const [stack] = await readStacks(stateFile ? { state: [stateFile] } : { stack: [stackName].flat() });
  return { preview, stack: stack as Stack };
}
