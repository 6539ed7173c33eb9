import { PendraError } from "../../base/errors";
import { parseUrn } from "../../component/names";
import { estimate, isWithin } from "../cost/estimate";
import { parsePreview, type Preview, runPreview } from "../cost/preview";
import { asMarkdown, asText } from "../cost/print";
import { EXIT } from "../exit-codes";
import { readTextFile } from "../files/json-file";
import { connect } from "../organisation/connect";
import { listStacks, readStacks, type Stack } from "../stacks/read";
import { note, printJson } from "../terminal/output";

export interface CostOptions {
  stack?: string;
  state?: string;
  all?: boolean;
  maxIncrease?: number;
  json?: boolean;
  markdown?: boolean;
}

export async function cost(file: string | undefined, options: CostOptions): Promise<number> {
  const { maxIncrease } = options;
  if (file !== undefined && options.all)
    throw new PendraError("A preview file is of one stack, so it can't go with --all.");
  const connection = connect();
  const previews = [];
  // One at a time, since each preview runs the whole program.
  for (const name of options.all ? await listStacks("project") : [options.stack])
    previews.push(await readPreviewAndState(file, name, options.state));

  const result = await estimate(connection, previews);
  const withinLimit = maxIncrease === undefined ? null : isWithin(result, maxIncrease);
  if (options.json) printJson({ ...result, withinLimit });
  else console.log((options.markdown ? asMarkdown : asText)(result, maxIncrease));
  return withinLimit === false ? EXIT.finding : EXIT.ok;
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
