import { isDeepStrictEqual } from "node:util";
import { kindOf } from "../../component/names";
import { entryOptions } from "../../component/options";
import { containsSecret, UNKNOWN } from "../../component/values";
import type { DeclarationInput } from "../host/channel";
import { currentStack, mayHaveTransforms, transformsRegistered } from "../internals";
import * as pulumi from "../sdk";

// The options that count are those that the engine ends up with, after inheritance and after every transform.
// Only a stack transform that runs last can see those.

export async function declaredOptions(
  opts: pulumi.CustomResourceOptions,
): Promise<Pick<DeclarationInput, "options" | "trigger">> {
  const { replacementTrigger, ...options } = entryOptions({
    ...opts,
    replacementTrigger: opts.replacementTrigger && (await reveal(opts.replacementTrigger)),
  });
  return { options, trigger: JSON.stringify(replacementTrigger ?? null) };
}

/** An input's value, or `UNKNOWN` if it is secret, unknown or has failed. */
export async function reveal(input: unknown): Promise<unknown> {
  let value: unknown = UNKNOWN;
  const isSecret = await pulumi
    .isSecret(pulumi.output([input]).apply(([known]) => (value = known)))
    .catch(() => true);
  return isSecret ? UNKNOWN : value;
}

export async function secretInputsOf(inputs: object): Promise<string[]> {
  const isPlain = (value: unknown): boolean =>
    typeof value !== "object" || value === null || (Array.isArray(value) && value.every(isPlain));
  const names: string[] = [];
  for (const [name, value] of Object.entries(inputs) as [string, unknown][]) {
    if (isPlain(value) || name.startsWith("__")) continue;
    // An input that fails is reported when the SDK reads it.
    if (await pulumi.isSecret(pulumi.output(value)).catch(() => false)) names.push(name);
  }
  return names;
}

/** Components of ours that have no parent, and so pass on no option that we can't see. */
const transparent = new WeakSet<pulumi.Resource>();

export function markAsTransparent(component: pulumi.Resource, parent: pulumi.Resource | undefined): void {
  if (!parent) transparent.add(component);
}

const observers = new WeakMap<object, Promise<void>>();

/** Adds our transform to the stack, once. It costs a round trip a resource, so only where options may be hidden. */
export async function observeAppliedOptions(
  resource: pulumi.Resource,
  opts: pulumi.ResourceOptions,
): Promise<void> {
  const mayInherit = opts.parent !== undefined && !transparent.has(opts.parent);
  if (!mayInherit && !opts.transforms?.length && !mayHaveTransforms(resource)) return;
  const stack = currentStack();
  if (!observers.has(stack))
    observers.set(
      stack,
      transformsRegistered().then(() => pulumi.registerResourceTransform(recordAppliedOptions)),
    );
  await observers.get(stack);
}

async function recordAppliedOptions({
  type,
  props,
  opts,
}: pulumi.ResourceTransformArgs): Promise<pulumi.ResourceTransformResult | undefined> {
  const declared = props.__pendra as DeclarationInput | undefined;
  if (!kindOf(type) || !declared) return undefined;
  // The SDK gives a transform some secrets as Outputs, and others as the protocol marks them.
  const marked = Object.keys(props).filter(
    (name) => !pulumi.Output.isInstance(props[name]) && containsSecret(props[name]),
  );
  const madeSecret = [...marked, ...(await secretInputsOf(props))];
  const deletedWith = opts.deletedWith ?? declared.options?.deletedWith;
  const applied = {
    ...declared,
    ...(await declaredOptions({ ...opts, deletedWith } as pulumi.CustomResourceOptions)),
    secretInputs: [...new Set([...(declared.secretInputs ?? []), ...madeSecret])],
  };
  if (isDeepStrictEqual(applied, declared)) return undefined;
  // With no options in the result, the SDK hands the engine's own back. Its copy of them drops some.
  return { props: { ...props, __pendra: applied } } as unknown as pulumi.ResourceTransformResult;
}
