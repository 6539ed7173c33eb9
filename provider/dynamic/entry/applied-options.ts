import { isDeepStrictEqual } from "node:util";
import { distinct, filterFields } from "../../base/collections";
import { kindOf } from "../../component/names";
import { entryOptions, type ResourceOptions } from "../../component/options";
import { containsSecret, UNKNOWN } from "../../component/values";
import type { DeclarationInput } from "../host/channel";
import { currentStack, transformsRegistered } from "../internals";
import * as pulumi from "../sdk";

// The options that count are those that the engine ends up with, after inheritance and after every transform.
// Only a stack transform that runs last can see those.

export async function declaredOptions(opts: ResourceOptions): Promise<Partial<DeclarationInput>> {
  const trigger = opts.replacementTrigger && (await reveal(opts.replacementTrigger));
  const { replacementTrigger = null, ...options } = entryOptions({ ...opts, replacementTrigger: trigger });
  return { options, trigger: JSON.stringify(replacementTrigger) };
}

/** An input's value, or `UNKNOWN` if it is secret, unknown or has failed. */
export async function reveal(input: unknown): Promise<unknown> {
  let value: unknown = UNKNOWN;
  const seen = pulumi.output([input]).apply(([known]) => (value = known));
  return (await pulumi.isSecret(seen).catch(() => true)) ? UNKNOWN : value;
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

const observers = new WeakMap<object, Promise<void>>();

/** Adds our transform to the stack, once. It costs a round trip a resource, so only where options may be hidden. */
export async function observeAppliedOptions(): Promise<void> {
  const add = (): void => pulumi.registerResourceTransform(recordAppliedOptions);
  await observers.getOrInsertComputed(currentStack(), () => transformsRegistered().then(add));
}

async function recordAppliedOptions(
  args: pulumi.ResourceTransformArgs,
): Promise<pulumi.ResourceTransformResult | undefined> {
  const { type, props, opts } = args;
  const declared = props.__pendra as DeclarationInput | undefined;
  if (!kindOf(type) || !declared) return undefined;
  // The SDK gives a transform some secrets as Outputs, and others as the protocol marks them.
  const marked = filterFields(props, (_, value) => !pulumi.Output.isInstance(value) && containsSecret(value));
  const madeSecret = [...Object.keys(marked), ...(await secretInputsOf(props))];
  const secretInputs = distinct([...(declared.secretInputs ?? []), ...madeSecret]);
  const deletedWith = opts.deletedWith ?? declared.options?.deletedWith;
  const applied = { ...declared, ...(await declaredOptions({ ...opts, deletedWith })), secretInputs };
  if (isDeepStrictEqual(applied, declared)) return undefined;
  // With no options in the result, the SDK hands the engine's own back. Its copy of them drops some.
  return { props: { ...props, __pendra: applied } } as unknown as pulumi.ResourceTransformResult;
}
