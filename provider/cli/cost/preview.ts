import { z } from "zod";
import { attempt, PendraError } from "../../base/errors";
import { groupBy } from "../../base/group-by";
import { quote } from "../../base/text";
import { kindOf, parseUrn } from "../../component/names";
import { containsUnknown } from "../../component/values";
import { stackFlag } from "../../engine/backend";
import { pulumi, PulumiError } from "../../engine/cli";
import { parseJson } from "../files/json-file";

const state = z.object({
  urn: z.string().nullish(),
  type: z.string(),
  id: z.string().nullish(),
  parent: z.string().nullish(),
  provider: z.string().nullish(),
  propertyDependencies: z.record(z.string(), z.array(z.string()).nullable()).nullish(),
  inputs: z.record(z.string(), z.unknown()).nullish(),
  delete: z.boolean().nullish(),
  retainOnDelete: z.boolean().nullish(),
});
const step = z.object({
  op: z.string(),
  urn: z.string(),
  oldState: state.nullish(),
  newState: state.nullish(),
  replaceReasons: z.array(z.string()).nullish(),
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
  /** Those of the entries that size scaled fleets. */
  sizeSteps?: Step[];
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
  const all = data.steps ?? [];
  for (const step of all) requirePriceable(step, all);
  const byKind = groupBy(all, (step) => kindOf(parseUrn(step.urn).type));
  return { urn, steps: byKind.get("rental") ?? [], sizeSteps: byKind.get("size") };
}

/** The steps that Pulumi 3.260 can take with a GPU. */
const KNOWN_STEPS =
  /^(same|create|update|delete|replace|refresh|diff|remove-pending-replace|(read|import)(-replacement)?|create-replacement|discard|(delete|discard)-replaced)$/;

function requirePriceable({ op, urn, newState }: Step, steps: Step[]): void {
  const { type, name } = parseUrn(urn);
  if (type.includes("pendra") && !KNOWN_STEPS.test(op)) {
    throw new PendraError(
      `The preview's step ${quote(op)}, for ${quote(name)}, is new to this version, and can't be priced. Upgrade pulumi-pendra.`,
    );
  }
  // While a provider's key is unknown, Pulumi leaves its components empty, which looks like the removal of their
  // GPUs. The preview hides the key, so a new one from another resource counts as unknown unless some step uses it.
  if (type !== "pulumi:providers:pendra" || op === "same" || op === "refresh") return;
  const isInDoubt = containsUnknown(newState?.inputs) || newState?.propertyDependencies?.apiKey?.length;
  if (
    isInDoubt &&
    !steps.some((step) => step.op !== "refresh" && step.newState?.provider?.startsWith(`${urn}::`))
  ) {
    throw new PendraError(
      `The provider ${quote(name)} takes a new key from another resource, so the preview may leave out its GPUs, ` +
        "and can't be priced. Deploy the key first, in a change of its own.",
    );
  }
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
