import type { EntryKind } from "../../component/names";
import { optionsFor } from "../../component/options";
import * as pulumi from "../sdk";

const REFUSED = {
  import: "dynamic providers can't import. Use the adoptId input to take over a running rental",
  id: "it would read the rental without managing it. Use getRental to read one, or adoptId to take it over",
};

export function refuseUnsafeOptions(name: string, opts: pulumi.CustomResourceOptions): void {
  for (const [option, why] of Object.entries(REFUSED)) {
    if (opts[option as keyof typeof REFUSED] !== undefined) {
      throw new pulumi.RunError(`"${name}" can't take the ${option} option: ${why}.`);
    }
  }
}

export function optionsOfEntry(
  kind: EntryKind,
  type: string,
  opts: pulumi.CustomResourceOptions,
): pulumi.CustomResourceOptions {
  return { ...optionsFor(kind, opts), aliases: retype(opts.aliases, type) };
}

/** An alias that names a type fits only one of the two entries, so each gets its own type put in. */
function retype(aliases: pulumi.ResourceOptions["aliases"], type: string): pulumi.ResourceOptions["aliases"] {
  const fit = (alias: string | pulumi.Alias): string | pulumi.Alias => {
    if (typeof alias !== "string") return alias.type === undefined ? alias : { ...alias, type };
    const [stack, project, types = "", ...name] = alias.split("::");
    return [stack, project, types.replace(/[^$]*$/, type), ...name].join("::");
  };
  return aliases?.map((alias) => pulumi.output(alias).apply(fit));
}
