import { chooseKey, fingerprint } from "../../api/settings";
import type { Membership } from "../../component/fleet";
import { dynamicType, type EntryKind, kindOf, parseUrn } from "../../component/names";
import { optionsFor } from "../../component/options";
import { outcomesOf } from "../../engine/outcomes";
import { configKey } from "../config";
import type { DeclarationInput } from "../host/channel";
import { forwarder } from "../host/forwarder";
import { isMocked, mayHaveTransforms, onAnswer, sdkProblem } from "../internals";
import * as pulumi from "../sdk";
import { declaredOptions, observeAppliedOptions, secretInputsOf } from "./applied-options";
import { awaitTurn, joinGate } from "./turn";

// From the import on, since a failure may come before the first GPU is declared, or keep it from being declared.
onAnswer((engineAddress, urn, isSkipped) => {
  if (isSkipped) outcomesOf(engineAddress).noteSkipped();
  else if (kindOf(parseUrn(urn).type) === "rental") outcomesOf(engineAddress).noteRental(urn);
});

/** A fleet with no parent passes on no option that we can't see. */
export const fleets = new WeakMap<
  pulumi.Resource,
  { membership: Omit<Membership, "urn">; hasParent: boolean }
>();

const REFUSED = {
  import: "dynamic providers can't import. Use the adoptId input to take over a running rental",
  id: "it would read the rental without managing it. Use getRental to read one, or adoptId to take it over",
};

export function refuseUnsafeOptions(name: string, opts: pulumi.CustomResourceOptions): void {
  for (const option of ["import", "id"] as const)
    if (opts[option] !== undefined)
      throw new pulumi.RunError(`"${name}" can't take the ${option} option: ${REFUSED[option]}.`);
}

/** One entry on its way to the engine. Its resource is constructed with `args`, and then passed to `constructed`. */
export class DeclaredEntry {
  private readonly type = dynamicType(this.kind);
  private readonly own = { ...optionsFor(this.kind, this.opts), aliases: this.aliases() };
  private readonly isTest = isMocked();
  /** A key in plain text throws here, from the resource's constructor. */
  private readonly key = this.isTest ? undefined : chooseKey(process.env, configKey());
  private readonly declaration = Promise.withResolvers<DeclarationInput>();

  constructor(
    private readonly kind: EntryKind,
    private readonly name: string,
    private readonly inputs: pulumi.Inputs,
    private readonly opts: pulumi.CustomResourceOptions,
  ) {}

  /** The SDK makes an Output only for a name that is among the inputs, so `more` has those too. */
  args(more: pulumi.Inputs): [string, string, pulumi.Inputs, pulumi.CustomResourceOptions] {
    const props = {
      ...this.inputs,
      ...more,
      __pendra: this.declaration.promise,
      __provider: forwarder(this.kind),
    };
    return [this.type, this.name, props, this.own];
  }

  /**
   * `result` is an output that settles when the engine has dealt with the entry. A resource whose constructor throws
   * takes no place at the gate. Returns the URN as a promise, since an Output would make the entry depend on its parent.
   */
  constructed(resource: pulumi.Resource, result: pulumi.Output<unknown>): Promise<string> {
    const urn = known(pulumi.createUrn(this.name, this.type, this.opts.parent));
    this.declaration.resolve(Promise.resolve().then(() => this.atItsTurn(resource, urn, result)));
    return urn;
  }

  /** What the provider needs to know of an entry, and the engine doesn't tell it. */
  private async atItsTurn(
    resource: pulumi.Resource,
    named: Promise<string>,
    result: pulumi.Output<unknown>,
  ): Promise<DeclarationInput> {
    const { inputs, isTest, key } = this;
    const opts = this.kind === "wait" ? this.own : this.opts;
    const { parent } = opts;
    const place = joinGate(this.kind, inputs.adoptId as pulumi.Input<string> | undefined);
    const [urn, secretInputs, options] = await Promise.all([
      named,
      secretInputsOf(inputs),
      declaredOptions(opts),
    ]);
    const { membership, hasParent = true } = (parent && fleets.get(parent)) ?? {};
    const fleet = parent && membership && { ...membership, urn: await known(parent.urn) };
    await awaitTurn(place, urn, inputs, opts, result);
    if (!isTest && ((parent && hasParent) || opts.transforms?.length || mayHaveTransforms(resource)))
      await observeAppliedOptions();
    const isUpdate = !pulumi.isDryRun();
    const stack = isTest
      ? undefined
      : [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
    const program = { stack, isUpdate, keyFingerprint: key && fingerprint(key), refusal: sdkProblem() };
    const programFailed = !isTest && isUpdate && pulumi.hasErrors();
    return { urn, secretInputs, fleet, ...options, ...place.leave(), ...program, programFailed };
  }

  /** An alias that names a type fits only one of the two entries, so each gets its own type put in. */
  private aliases(): pulumi.ResourceOptions["aliases"] {
    const { type } = this;
    const fit = (alias: string | pulumi.Alias): string | pulumi.Alias => {
      if (typeof alias !== "string") return alias.type === undefined ? alias : { ...alias, type };
      const [stack, project, types = "", ...name] = alias.split("::");
      return [stack, project, types.replace(/[^$]*$/, type), ...name].join("::");
    };
    return optionsFor(this.kind, this.opts).aliases?.map((alias) => pulumi.output(alias).apply(fit));
  }
}

const known = (output: pulumi.Output<string>): Promise<string> =>
  new Promise((resolve) => output.apply(resolve));
