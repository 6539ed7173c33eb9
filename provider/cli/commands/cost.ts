import { attempt, PendraError } from "../../base/errors";
import { parseUrn } from "../../component/names";
import { estimate, isWithin } from "../cost/estimate";
import { parsePreview, type Preview, runPreview } from "../cost/preview";
import { asMarkdown, asText } from "../cost/print";
import type { CommandResult } from "../exit-codes";
import { readTextFile } from "../files/json-file";
import { connect } from "../organisation/connect";
import { listStacks, readStacks, type Stack } from "../stacks/read";
import { note } from "../terminal/output";

interface Options {
  stack?: string;
  state?: string;
  all?: boolean;
  maxIncrease?: number;
  markdown?: boolean;
}

export async function run(file: string | undefined, options: Options): Promise<CommandResult> {
  const { maxIncrease } = options;
  if (file !== undefined && options.all)
    throw new PendraError("A preview file is of one stack, so it can't go with --all.");
  const connection = connect();
  const previews = [];
  const failures = [];
  // One at a time, since each preview runs the whole program.
  for (const name of options.all ? await listStacks("project") : [options.stack]) {
    const read = await attempt(readPreviewAndState(file, name, options.state));
    if (!(read instanceof PendraError)) previews.push(read);
    else if (!options.all) throw read;
    else if ((await listStacks("project")).includes(name ?? "")) failures.push(`${name}: ${read.message}`);
  }

  const result = await estimate(connection, previews, failures);
  const withinLimit = maxIncrease === undefined ? null : isWithin(result, maxIncrease);
  return {
    json: { ...result, withinLimit },
    text: () => (options.markdown ? asMarkdown : asText)(result, maxIncrease),
    needsPerson: withinLimit === false || failures.length > 0,
  };
}

async function readPreviewAndState(
  file: string | undefined,
  name: string | undefined,
  stateFile: string | undefined,
): Promise<{ preview: Preview; stack: Stack }> {
  if (file === undefined) note(`Previewing ${name ?? "the current stack"}…`);
  const preview = file === undefined ? await runPreview(name) : parsePreview(readTextFile(file), file);
  const stackName = name ?? (file === undefined ? undefined : parseUrn(preview.urn).stack);
  const [stack = { resources: [], pendingCreates: [] }] = await readStacks(
    stateFile === undefined ? { stack: stackName === undefined ? [] : [stackName] } : { state: [stateFile] },
  );
  return { preview, stack };
}
