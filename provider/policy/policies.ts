import type { ResourceValidationPolicy } from "@pulumi/policy";
import { z } from "zod";
import { PendraError } from "../base/errors";
import { includesId } from "../base/ids";
import { pounds, total } from "../base/money";
import { listed } from "../base/text";
import { describeMistakes, listOf, numeric, parseArguments, price, text } from "../base/validation";
import type { EntryOptions } from "../component/declaration";
import { kindOf, memberUrn } from "../component/names";
import { highestMax, parseScale } from "../component/scale";
import type { Properties } from "../component/values";
import { type Inputs, inputSchema } from "../state/inputs";

/** The limits that the pack enforces. One that is left out isn't enforced, unless it has a default. */
export interface PendraPolicyOptions {
  /** The tiers in which a GPU may be rented. */
  allowedTiers?: string[];
  /** The highest `maxPricePerHourGbp` that a GPU may set. Every GPU must set one in any case. */
  maxPricePerHourGbp?: number;
  /** The most GPUs that a stack may have. A scaled fleet counts at its highest `max`, here and below. */
  maxGpus?: number;
  /** The most that the price caps of a stack's GPUs may add up to, in pounds an hour. */
  maxStackPricePerHourGbp?: number;
  /** Whether every GPU must set `requirePlacement`. The default is true. */
  requirePlacement?: boolean;
  /** Whether every GPU must set `expireAfter` or `expireWhenIdle`. The default is false. */
  requireExpiry?: boolean;
}

const AT_MAX = "With this fleet at its highest max";

const optionsSchema = z.object({
  allowedTiers: listOf(text).optional(),
  maxPricePerHourGbp: price.optional(),
  maxGpus: numeric("a whole number", (value) => Number.isInteger(value) && value >= 0).optional(),
  maxStackPricePerHourGbp: price.optional(),
  requirePlacement: z.boolean("must be true or false").default(true),
  requireExpiry: z.boolean("must be true or false").default(false),
});

/**
 * The pack's policies, to add to a pack of your own. The limits on a whole stack are checked as each GPU is
 * declared, since a stack policy runs at the end of an `up`, when the GPUs are already billing.
 */
export function pendraPolicies(options: PendraPolicyOptions = {}): ResourceValidationPolicy[] {
  const { values, mistakes } = parseArguments(optionsSchema, options);
  if (!values) throw new PendraError(`Pendra's policy pack: ${describeMistakes(mistakes)}`);
  const {
    allowedTiers,
    maxPricePerHourGbp: highestCap = Infinity,
    maxGpus = Infinity,
    maxStackPricePerHourGbp: stackCap = Infinity,
  } = values;
  const gpus = new Set<string>();
  const caps = new Map<string, number>();

  return [
    policy("allowed-tiers", "GPUs are rented only in the allowed tiers.", (props) => {
      if (!allowedTiers) return undefined;
      const tierId = input(props, "tierId");
      return includesId(allowedTiers, tierId)
        ? undefined
        : `tierId is "${tierId}", and the allowed tiers are: ${listed(allowedTiers)}.`;
    }),
    policy("price-cap", "Every GPU has a price cap, within the bound.", (props) => {
      const cap = input(props, "maxPricePerHourGbp");
      if (cap === undefined) return "Set maxPricePerHourGbp.";
      return cap > highestCap
        ? `maxPricePerHourGbp is ${pounds(cap)}, and may be ${pounds(highestCap)} at most.`
        : undefined;
    }),
    policy("stack-gpus", "A stack has a limited number of GPUs.", (props, urns) => {
      for (const urn of urns) gpus.add(urn);
      const count = props.scale
        ? `${AT_MAX} the stack has ${gpus.size} GPUs`
        : `This is GPU number ${gpus.size} in the stack`;
      return gpus.size > maxGpus ? `${count}, and the limit is ${maxGpus}.` : undefined;
    }),
    policy("stack-cost", "A stack's GPUs have a limited cost an hour.", (props, urns) => {
      for (const urn of urns) caps.set(urn, input(props, "maxPricePerHourGbp") ?? 0);
      const sum = total(caps.values());
      return sum > stackCap
        ? `${props.scale ? AT_MAX : "With this GPU"} the stack's price caps come to ${pounds(sum)} an hour, and the limit is ${pounds(stackCap)}.`
        : undefined;
    }),
    policy("require-placement", "Every GPU has its placement checked.", (props) =>
      values.requirePlacement && !props.requirePlacement ? "Set requirePlacement." : undefined,
    ),
    policy("require-expiry", "Every GPU expires.", (props) =>
      values.requireExpiry && !props.expireAfter && !props.expireWhenIdle
        ? "Set expireAfter or expireWhenIdle."
        : undefined,
    ),
    // The engine doesn't show this option to policies, so `check` passes it along in its inputs.
    policy("no-retain-on-delete", "No GPU is left billing when it is deleted.", (props) =>
      (props.pendra as EntryOptions | undefined)?.retainOnDelete ? "Remove retainOnDelete." : undefined,
    ),
  ];
}

/** `urns` are those of the GPUs that a resource stands for: itself, or every member that a scaled fleet may ever have. */
function policy(
  name: string,
  description: string,
  violation: (props: Properties, urns: string[]) => string | undefined,
): ResourceValidationPolicy {
  return {
    name: `pendra-${name}`,
    description,
    validateResource({ type, props, urn }, reportViolation) {
      const kind = kindOf(type);
      if (kind !== "rental" && kind !== "size") return;
      const urns =
        kind === "rental"
          ? [urn]
          : Array.from({ length: highestMax(parseScale(props.scale)) }, (_, index) => memberUrn(urn, index));
      const message = violation(props, urns);
      if (message) reportViolation(message);
    },
  };
}

/** An input as the provider reads it. Touching one that isn't known yet makes Pulumi put the policy off until `up`. */
function input<Name extends "tierId" | "maxPricePerHourGbp">(
  props: Properties,
  name: Name,
): Inputs[Name] | undefined {
  return inputSchema.shape[name].safeParse(props[name] ?? undefined).data as Inputs[Name] | undefined;
}
