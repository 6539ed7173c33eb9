import { chooseKey, fingerprint } from "../../api/settings";
import type { Declaration } from "../../component/declaration";
import type { Membership } from "../../component/fleet";
import { entryOptions, observeAppliedOptions, secretInputsOf } from "./applied-options";
import { configKey } from "../config";
import { currentStack, isMocked, sdkProblem } from "../internals";
import * as pulumi from "../sdk";

/** What a program passes as the input `__pendra`. A dynamic provider isn't told even the URN. */
export type DeclarationInput = Declaration & { urn: string };

interface Entry<T> {
  /** Resolves when the resource's constructor has returned, and never if it throws. */
  constructed: Promise<T>;
  turn(resource: T): Promise<{ isLast: boolean }>;
}

const rolling = new WeakMap<pulumi.Resource, Omit<Membership, "urn">>();

/** Tells the members of a fleet that has `maxSurge` how to roll. */
export function markAsRolling(fleet: pulumi.Resource, rollout: Omit<Membership, "urn">): void {
  rolling.set(fleet, rollout);
}

async function rolloutOf(parent: pulumi.Resource | undefined): Promise<Membership | undefined> {
  const rollout = parent && rolling.get(parent);
  return rollout && { ...rollout, urn: await new Promise<string>((resolve) => parent.urn.apply(resolve)) };
}

/** For each stack, the `adoptId`s of the GPUs that haven't had their turn, as far as they are known. */
const adoptions = new WeakMap<object, Set<{ id?: string }>>();

/** Notes a GPU's `adoptId`. The result is for its turn, and gives those of the GPUs behind it. */
function noteAdoption({ adoptId }: { adoptId?: pulumi.Input<string> }): () => string[] {
  const waiting = adoptions.get(currentStack()) ?? new Set();
  adoptions.set(currentStack(), waiting);
  const own: { id?: string } = {};
  if (adoptId) {
    waiting.add(own);
    pulumi.output(adoptId).apply((id) => (own.id = String(id)));
  }
  return () => {
    waiting.delete(own);
    return [...waiting].flatMap(({ id }) => id ?? []);
  };
}

/** What the provider needs to know of an entry, and the engine doesn't tell it. It resolves at the entry's turn. */
export function declare<T extends pulumi.Resource>(
  urn: Promise<string>,
  inputs: object,
  opts: pulumi.CustomResourceOptions,
  entry: Entry<T>,
): Promise<DeclarationInput> {
  const isTest = isMocked();
  // This throws for a key in plain text, so it comes before a turn that the entry would never use.
  const key = isTest ? undefined : chooseKey(process.env, configKey());
  const laterAdoptions = noteAdoption(inputs);
  const isUpdate = !pulumi.isDryRun();
  const stack = isTest ? undefined : stackName();

  const turn = entry.constructed.then((resource) => entry.turn(resource));
  return Promise.all([urn, secretInputsOf(inputs), turn]).then(async ([urn, secretInputs, { isLast }]) => {
    if (!isTest) await observeAppliedOptions(await entry.constructed, opts);
    return {
      urn,
      stack,
      isUpdate,
      isLast,
      laterAdoptions: laterAdoptions(),
      secretInputs,
      options: entryOptions(opts),
      fleet: await rolloutOf(opts.parent),
      keyFingerprint: key && fingerprint(key),
      programFailed: !isTest && isUpdate && pulumi.hasErrors(),
      refusal: sdkProblem(),
    };
  });
}

export function stackName(): string {
  return [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
}

/** As a promise, since an Output would make the entry depend on its parent, and so on all its siblings. */
export function urnFor(type: string, name: string, { parent }: pulumi.ResourceOptions): Promise<string> {
  return new Promise((resolve) => pulumi.createUrn(name, type, parent).apply(resolve));
}
