import { z } from "zod";
import { attempt, PendraError } from "../../base/errors";
import { quote } from "../../base/text";
import { kindOf } from "../../component/names";
import { pulumi, PulumiError } from "../../engine/cli";
import { stackFlag } from "../../engine/deployment";
import { parseJson } from "../files/json-file";

const state = z.object({
  urn: z.string().nullish(),
  type: z.string(),
  id: z.string().nullish(),
  inputs: z.record(z.string(), z.unknown()).nullish(),
  delete: z.boolean().nullish(),
  retainOnDelete: z.boolean().nullish(),
});
const step = z.object({
  op: z.string(),
  urn: z.string(),
  oldState: state.nullish(),
  newState: state.nullish(),
});
const digest = z.object({
  steps: z.array(step).nullish(),
  diagnostics: z.array(z.object({ severity: z.string().nullish(), message: z.string().nullish() })).nullish(),
  changeSummary: z.record(z.string(), z.number()).nullish(),
});

export type Step = z.infer<typeof step>;

export interface Preview {
  /** Of any resource, to tell the stack by. */
  urn: string;
  /** Those of rentals' entries. Pulumi leaves out the ones that don't change. */
  steps: Step[];
}

const HOW_TO_SAVE = "Write one with `pulumi preview --json > preview.json`.";

export function parsePreview(text: string, source: string): Preview {
  // `npm run` puts lines of its own before a script's output.
  const start = text.search(/^[ \t]*\{/m);
  if (start < 0 && text.trim() !== "")
    throw new PendraError(`${source} holds no JSON object. ${HOW_TO_SAVE}`);
  if (/^\{"sequence":/m.test(text)) {
    throw new PendraError(
      `${source} is a stream of events, from \`pulumi up --json\` or PULUMI_ENABLE_STREAMING_JSON_PREVIEW. ${HOW_TO_SAVE}`,
    );
  }
  const { data } = digest.safeParse(parseJson(text.slice(Math.max(start, 0)), source));

  // A preview that fails stops part of the way, so its steps would understate the change.
  const failure = data?.diagnostics?.find(({ severity }) => severity === "error");
  if (failure)
    throw new PendraError(`The preview failed, so it can't be priced: ${quote(failure.message ?? "")}.`);
  const urn = data?.steps?.[0]?.urn;
  if (!urn || !data.changeSummary)
    throw new PendraError(`${source} isn't a whole Pulumi preview. ${HOW_TO_SAVE}`);
  const isRental = ({ oldState, newState }: Step): boolean =>
    kindOf((newState ?? oldState)?.type ?? "") === "rental";
  return { urn, steps: data.steps?.filter(isRental) ?? [] };
}

export async function runPreview(stack: string | undefined): Promise<Preview> {
  const source = "The output of `pulumi preview`";
  const output = await attempt(pulumi("preview", "--json", ...stackFlag(stack)));
  if (!(output instanceof PendraError)) return parsePreview(output, source);
  // The digest, if it got as far as one, has the reason.
  if (output instanceof PulumiError && output.stdout.includes('"severity": "error"'))
    parsePreview(output.stdout, source);
  throw output;
}
