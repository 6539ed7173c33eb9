import { chooseKey, fingerprint } from "../../api/settings";
import type { Membership } from "../../component/fleet";
import type { EntryKind } from "../../component/names";
import { configKey } from "../config";
import type { DeclarationInput } from "../host/channel";
import { isMocked, sdkProblem } from "../internals";
import { declaredOptions, observeAppliedOptions, secretInputsOf } from "./applied-options";
import { awaitTurn, joinGate } from "./turn";
import * as pulumi from "../sdk";

/** An entry whose constructor has returned. */
export interface Constructed {
  resource: pulumi.Resource;
  urn: Promise<string>;
  /** An output that settles when the engine has dealt with the entry. */
  result: pulumi.Output<unknown>;
}

export function deferred<T>(): [Promise<T>, (value: T) => void] {
  let resolve!: (value: T) => void;
  return [new Promise((settle) => (resolve = settle)), resolve];
}

const fleets = new WeakMap<pulumi.Resource, Omit<Membership, "urn">>();

/** Makes each GPU that is declared under this component a member of its fleet. */
export function markAsFleet(component: pulumi.Resource, fleet: Omit<Membership, "urn">): void {
  fleets.set(component, fleet);
}

async function membershipOf(parent: pulumi.Resource | undefined): Promise<Membership | undefined> {
  const fleet = parent && fleets.get(parent);
  return fleet && { ...fleet, urn: await new Promise<string>((resolve) => parent.urn.apply(resolve)) };
}

/**
 * What the provider needs to know of an entry, and the engine doesn't tell it. It resolves at the entry's turn.
 * `constructed` never resolves if the constructor throws, and such an entry takes no place at the gate.
 */
export function declare(
  kind: EntryKind,
  inputs: pulumi.Inputs,
  opts: pulumi.CustomResourceOptions,
  constructed: Promise<Constructed>,
): Promise<DeclarationInput> {
  const isTest = isMocked();
  // A key in plain text throws here, from the constructor.
  const key = isTest ? undefined : chooseKey(process.env, configKey());
  const isUpdate = !pulumi.isDryRun();
  const stack = isTest ? undefined : stackName();

  return constructed.then(async (entry) => {
    const place = joinGate(kind, inputs.adoptId as pulumi.Input<string> | undefined);
    const [urn, secretInputs, options, fleet] = await Promise.all([
      entry.urn,
      secretInputsOf(inputs),
      declaredOptions(opts),
      membershipOf(opts.parent),
    ]);
    await awaitTurn(place, { urn, inputs, opts, result: entry.result });
    if (!isTest) await observeAppliedOptions(entry.resource, opts);
    return {
      urn,
      stack,
      isUpdate,
      secretInputs,
      fleet,
      ...options,
      ...place.leave(),
      keyFingerprint: key && fingerprint(key),
      programFailed: !isTest && isUpdate && pulumi.hasErrors(),
      refusal: sdkProblem(),
    };
  });
}

function stackName(): string {
  return [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
}

/** As a promise, since an Output would make the entry depend on its parent, and so on all its siblings. */
export function urnFor(type: string, name: string, { parent }: pulumi.ResourceOptions): Promise<string> {
  return new Promise((resolve) => pulumi.createUrn(name, type, parent).apply(resolve));
}
