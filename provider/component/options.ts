import { filterFields, omitNullish, pick } from "../base/collections";
import type { EntryOptions } from "./declaration";
import type { EntryKind } from "./names";
import { plainOrUnknown } from "./values";

/** What a resource option can be set on: a fleet or the plugin's `RentedGpu`, or an entry. */
type Holder = "component" | EntryKind;

/**
 * Where each of the user's resource options has its usual effect. Most do nothing on a component, and the wait
 * takes only what places it in the stack or hides its outputs. Any other goes to the component and the rental.
 */
const HOLDERS: Record<string, Holder[]> = {
  aliases: ["component", "rental", "wait"],
  parent: ["component", "rental", "wait", "size"],
  // A scaled fleet's `check` refuses this and `retainOnDelete`.
  protect: ["component", "rental", "size"],
  provider: ["component", "rental", "wait"],
  additionalSecretOutputs: ["rental", "wait"],
  customTimeouts: ["rental"],
  deleteBeforeReplace: ["rental"],
  // It would skip the stop, so the engine never gets it, and `check` refuses it.
  deletedWith: [],
  hideDiffs: ["rental"],
  ignoreChanges: ["rental"],
  replacementTrigger: ["rental"],
  replaceOnChanges: ["rental"],
  replaceWith: ["rental"],
  retainOnDelete: ["rental", "size"],
};

/** The options that the rules read, under their names in the Node.js SDK. */
export interface ResourceOptions extends Omit<EntryOptions, "createTimeout" | "deletedWith"> {
  customTimeouts?: { create?: string };
  deletedWith?: unknown;
  hooks?: { afterCreate?: unknown[] };
}

const goesTo = (holder: Holder, option: string): boolean =>
  (HOLDERS[option] ?? ["component", "rental"]).includes(holder);

export function optionsFor<T extends ResourceOptions>(holder: Holder, options: T): T {
  const own = filterFields(options, (option) => goesTo(holder, option));
  // `afterCreate` expects a GPU that serves, so it runs after the wait.
  const { afterCreate, ...others } = options.hooks ?? {};
  if (holder === "component" || holder === "size") return own;
  if (holder === "rental") return { ...own, hooks: options.hooks && others };
  // Protection belongs to the rental. Inherited from a parent, it would block replacing the wait.
  return { ...own, hooks: afterCreate && { afterCreate }, protect: false };
}

/** The options that a component doesn't take, and so must hand to its GPUs. */
export function optionsForMembers<T extends ResourceOptions>(options: T): T {
  return filterFields(options, (option) => !goesTo("component", option));
}

/** What the provider is told of an entry's options. Those that aren't set are left out. */
export function entryOptions(options: ResourceOptions): EntryOptions {
  const told: EntryOptions = {
    ...pick(
      options,
      "deleteBeforeReplace",
      "protect",
      "retainOnDelete",
      "replaceOnChanges",
      "additionalSecretOutputs",
    ),
    createTimeout: options.customTimeouts?.create,
    deletedWith: Boolean(options.deletedWith),
  };
  const set = filterFields(told, (_, value) => Boolean(Array.isArray(value) ? value.length : value));
  return omitNullish({ ...set, replacementTrigger: plainOrUnknown(options.replacementTrigger ?? null) });
}
