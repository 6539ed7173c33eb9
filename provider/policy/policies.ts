import type { ResourceValidationPolicy } from "@pulumi/policy";
import { z } from "zod";
import { includesId } from "../base/ids";
import { describePrice, pounds, total } from "../base/money";
import { listed } from "../base/text";
import { argumentsOf, listOf, price, requireArguments, text, wholeNumber } from "../base/validation";
import type { InputNotes } from "../component/declaration";
import { kindOf, memberUrn } from "../component/names";
import { highestMax, parseScale } from "../component/scale";
import type { Properties } from "../component/values";

const flag = z.boolean("must be true or false");

const limits = argumentsOf({
  /** The tiers in which a GPU may be rented. */
  allowedTiers: listOf(text).optional(),
  /** The highest `maxPricePerHourGbp` that a GPU may set. Every GPU must set one in any case. */
  maxPricePerHourGbp: price.optional(),
  /** The most GPUs that a stack may have. A scaled fleet counts at its highest `max`, here and below. */
  maxGpus: wholeNumber(0, Infinity).optional(),
  /** The most that the price caps of a stack's GPUs may add up to, in pounds an hour. */
  maxStackPricePerHourGbp: price.optional(),
  /** Whether every GPU must set `requirePlacement`. The default is true. */
  requirePlacement: flag.optional(),
  /** Whether every GPU must set `expireAfter` or `expireWhenIdle`. The default is false. */
  requireExpiry: flag.optional(),
});

/** The limits that the pack enforces. One that is left out isn't enforced, unless it has a default. */
export type PendraPolicyOptions = z.infer<typeof limits>;

const AT_MAX = "With this fleet at its highest max";

/**
 * The pack's policies, to add to a pack of your own. The limits on a whole stack are checked as each GPU is
 * declared, since a stack policy runs at the end of an `up`, when the GPUs are already billing.
 */
export function pendraPolicies(options: PendraPolicyOptions = {}): ResourceValidationPolicy[] {
  const values = requireArguments("Pendra's policy pack", limits, options);
  const { allowedTiers, maxGpus = Infinity, requirePlacement = true, requireExpiry } = values;
  const { maxPricePerHourGbp: highestCap = Infinity, maxStackPricePerHourGbp: stackCap = Infinity } = values;
  const gpus = new Set<string>();
  const caps = new Map<string, number | undefined>();
  // Touching an input that isn't known yet makes Pulumi put the policy off until `up`.
  const capOf = (props: Properties): number | undefined => price.safeParse(props.maxPricePerHourGbp).data;

  return [
    policy("allowed-tiers", "GPUs are rented only in the allowed tiers.", (props) => {
      const tierId = allowedTiers && text.safeParse(props.tierId).data;
      if (!allowedTiers || includesId(allowedTiers, tierId)) return false;
      return `tierId is "${tierId}", and the allowed tiers are: ${listed(allowedTiers)}.`;
    }),
    policy("price-cap", "Every GPU has a price cap, within the bound.", (props) => {
      const cap = capOf(props);
      if (cap === undefined) return "Set maxPricePerHourGbp.";
      return (
        cap > highestCap && `maxPricePerHourGbp is ${pounds(cap)}, and may be ${pounds(highestCap)} at most.`
      );
    }),
    policy("stack-gpus", "A stack has a limited number of GPUs.", (props, urns) => {
      for (const urn of urns) gpus.add(urn);
      const count = props.scale
        ? `${AT_MAX} the stack has ${gpus.size} GPUs`
        : `This is GPU number ${gpus.size} in the stack`;
      return gpus.size > maxGpus && `${count}, and the limit is ${maxGpus}.`;
    }),
    policy("stack-cost", "A stack's GPUs have a limited cost an hour.", (props, urns) => {
      for (const urn of urns) caps.set(urn, capOf(props));
      const sum = total(caps.values());
      const cost = `${props.scale ? AT_MAX : "With this GPU"} the stack's price caps come to ${describePrice(sum)}`;
      return sum > stackCap && `${cost}, and the limit is ${pounds(stackCap)}.`;
    }),
    policy("require-placement", "Every GPU has its placement checked.", (props) =>
      requirePlacement && !props.requirePlacement ? "Set requirePlacement." : false,
    ),
    policy("require-expiry", "Every GPU expires.", (props) =>
      requireExpiry && !props.expireAfter && !props.expireWhenIdle
        ? "Set expireAfter or expireWhenIdle."
        : false,
    ),
    // The engine doesn't show this option to policies, so `check` passes it along in its inputs.
    policy("no-retain-on-delete", "No GPU is left billing when it is deleted.", (props) =>
      (props.pendra as InputNotes | undefined)?.retainOnDelete ? "Remove retainOnDelete." : false,
    ),
  ];
}

/** `urns` are those of the GPUs that a resource stands for: itself, or every member that a scaled fleet may ever have. */
type Violation = (props: Properties, urns: string[]) => string | false;

function policy(name: string, description: string, violation: Violation): ResourceValidationPolicy {
  return {
    name: `pendra-${name}`,
    description,
    validateResource({ type, props, urn }, reportViolation) {
      const kind = kindOf(type);
      if (kind !== "rental" && kind !== "size") return;
      const length = kind === "size" ? highestMax(parseScale(props.scale)) : 1;
      const urns = Array.from({ length }, (_, index) => (kind === "size" ? memberUrn(urn, index) : urn));
      const message = violation(props, urns);
      if (message) reportViolation(message);
    },
  };
}
