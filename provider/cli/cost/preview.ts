import { z } from "zod";
import { attempt, PendraError } from "../../base/errors";
import { rentalId } from "../../base/ids";
import { quote } from "../../base/text";
import type { InputNotes } from "../../component/declaration";
import { kindOf, parseUrn } from "../../component/names";
import { containsUnknown } from "../../component/values";
import { stackFlag } from "../../engine/backend";
import { PulumiError, runPulumi } from "../../engine/cli";
import { resource } from "../../engine/deployment";
import { isCurrent, rentalEntries } from "../../state/entries";
import type { ReadInputs } from "../../state/inputs";
import { requireJson } from "../files";
import { type Stack, stackNameOf } from "../stacks/read";
import { inputsOf } from "./price";

const state = resource
  .pick({ type: true, id: true, parent: true, provider: true, inputs: true, delete: true })
  .extend({
    urn: z.string().nullish(),
    propertyDependencies: z.record(z.string(), z.array(z.string()).nullable()).nullish(),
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

export type StackPreview = { preview: Preview; stack: Stack };

const HOW_TO_SAVE = "Write one with `pulumi preview --json > preview.json`.";

export function parsePreview(text: string, source: string): Preview {
  const refusal = (why: string): PendraError => new PendraError(`${source} ${why}. ${HOW_TO_SAVE}`);
  // `npm run` puts lines of its own before a script's output.
  const start = text.search(/^[ \t]*\{/m);
  if (start < 0 && text.trim() !== "") throw refusal("holds no JSON object");
  if (/^\{"sequence":/m.test(text))
    throw refusal("is a stream of events, from `pulumi up --json` or PULUMI_ENABLE_STREAMING_JSON_PREVIEW");
  const { data } = digest.safeParse(requireJson(text.slice(Math.max(start, 0)), source));

  // A preview that fails stops part of the way, so its steps would understate the change.
  const failure = data?.diagnostics?.find(({ severity }) => severity === "error");
  if (failure)
    throw new PendraError(`The preview failed, so it can't be priced: ${quote(failure.message ?? "")}.`);
  const all = data?.steps ?? [];
  const urn = all[0]?.urn;
  if (!urn || !data?.changeSummary) throw refusal("isn't a whole Pulumi preview");
  for (const step of all) requirePriceable(step, all);
  const byKind = Map.groupBy(all, (step) => kindOf(parseUrn(step.urn).type));
  return { urn, steps: byKind.get("rental") ?? [], sizeSteps: byKind.get("size") };
}

export const CHANGING_STEPS = ["create", "update", "replace", "delete"];
/** The steps that Pulumi 3.260 can take with a GPU. */
const KNOWN_STEPS =
  /^(same|create|update|delete|replace|refresh|diff|remove-pending-replace|(read|import)(-replacement)?|create-replacement|discard|(delete|discard)-replaced)$/;

function requirePriceable({ op, urn, newState }: Step, steps: Step[]): void {
  const { type, name } = parseUrn(urn);
  const unknown = `The preview's step ${quote(op)}, for ${quote(name)}, is new to this version, and can't be priced.`;
  if (type.includes("pendra") && !KNOWN_STEPS.test(op))
    throw new PendraError(`${unknown} Upgrade pulumi-pendra.`);
  // While a provider's key is unknown, Pulumi leaves its components empty, which looks like the removal of their
  // GPUs. The preview hides the key, so a new one from another resource counts as unknown unless some step uses it.
  if (type !== "pulumi:providers:pendra" || op === "same" || op === "refresh") return;
  const isInDoubt = containsUnknown(newState?.inputs) || newState?.propertyDependencies?.apiKey?.length;
  const usesIt = (step: Step): unknown =>
    step.op !== "refresh" && step.newState?.provider?.startsWith(`${urn}::`);
  if (isInDoubt && !steps.some(usesIt)) {
    throw new PendraError(
      `The provider ${quote(name)} takes a new key from another resource, so the preview may leave out its GPUs, ` +
        "and can't be priced. Deploy the key first, in a change of its own.",
    );
  }
}

export async function runPreview(stack: string | undefined): Promise<Preview> {
  const source = "The output of `pulumi preview`";
  const output = await attempt(runPulumi(["preview", "--json", ...stackFlag(stack)]));
  if (!(output instanceof PendraError)) return parsePreview(output, source);
  // The digest, if it got as far as one, has the reason.
  if (output instanceof PulumiError && output.stdout.includes('"severity": "error"'))
    parsePreview(output.stdout, source);
  throw output;
}

export interface ReadStep extends Step {
  inputs: ReadInputs;
  /** The rental that its entry holds now. */
  oldId?: string;
  /** The rental that a create takes in place of renting: by `adoptId`, or as a spare. */
  takes?: string;
}

/** The steps that change a rental's entry. It throws unless the preview was made from this state. */
export function readSteps({ urn, steps }: Preview, stack: Stack): ReadStep[] {
  const name = stackNameOf(urn);
  const mismatch = `The preview is of ${name}, and the state is of ${stack.name}. Name the preview's stack with --stack.`;
  if (stack.name && stack.name !== name) throw new PendraError(mismatch);
  // Only the state can say that an entry has been deleted ahead of its replacement, since a preview marks it so as it goes.
  const deletedEarly = stack.resources.filter((entry) => entry.pendingReplacement);
  const heldId = ({ op, oldState: old }: Step): string | undefined => {
    const isGone = deletedEarly.some(({ urn, id }) => urn === old?.urn && id === old.id);
    return isGone || (op !== "replace" && old?.delete) ? undefined : old?.id || undefined;
  };

  const entries = rentalEntries(stack).filter(isCurrent);
  const [ids, urns] = [new Set(entries.map(({ id }) => id)), new Set(entries.map(({ urn }) => urn))];
  // With --refresh, one preview can drop a stopped GPU's entry and create it again.
  for (const { op, urn } of steps) if (op === "delete" || op === "refresh") urns.delete(urn);
  return steps.flatMap((step) => {
    const { op, urn, newState } = step;
    const [oldId, inputs] = [heldId(step), inputsOf(newState?.inputs)];
    if (oldId ? !ids.has(oldId) : op === "create" && urns.has(urn))
      throw new PendraError(
        `The stack ${name} has changed since this preview was made. Run the preview again.`,
      );
    const takes =
      op !== "update" && (inputs.values?.adoptId ?? (newState?.inputs?.pendra as InputNotes)?.keeps);
    return CHANGING_STEPS.includes(op)
      ? { ...step, inputs, oldId, takes: takes ? rentalId(takes) : undefined }
      : [];
  });
}
