// These names are written into every stack's state. They can never change without a migration.

export const RENTAL_TYPE = "pulumi-nodejs:dynamic/pendra:RentedGpu";
export const READINESS_TYPE = "pulumi-nodejs:dynamic/pendra:Readiness";

/** The same two entries, as the plugin writes them. Their parent is a `GPU_TYPE` or `FLEET_TYPE` component. */
export const PLUGIN_RENTAL_TYPE = "pendra:index:Rental";
export const PLUGIN_READINESS_TYPE = "pendra:index:Readiness";
export const GPU_TYPE = "pendra:index:RentedGpu";
/** A component in both front ends. */
export const FLEET_TYPE = "pendra:index:GpuFleet";

/** The entry that holds a scaled fleet's size. It is the fleet's child, and has the fleet's name. */
export const SIZE_TYPE = "pulumi-nodejs:dynamic/pendra:FleetSize";
export const PLUGIN_SIZE_TYPE = "pendra:index:FleetSize";

/** A GPU is two entries in the state: its rental, and the wait for that to serve. A scaled fleet has one more. */
export type EntryKind = "rental" | "wait" | "size";

export function kindOf(type: string): EntryKind | undefined {
  if (type === RENTAL_TYPE || type === PLUGIN_RENTAL_TYPE) return "rental";
  if (type === SIZE_TYPE || type === PLUGIN_SIZE_TYPE) return "size";
  return type === READINESS_TYPE || type === PLUGIN_READINESS_TYPE ? "wait" : undefined;
}

/** The URN of the rental's entry, from that of its wait. */
export function rentalUrnOf(readinessUrn: string): string {
  return readinessUrn
    .replace(`${READINESS_TYPE}::`, `${RENTAL_TYPE}::`)
    .replace(`${PLUGIN_READINESS_TYPE}::`, `${PLUGIN_RENTAL_TYPE}::`);
}

/** The URN of a member's rental, from that of its fleet's size. */
export function memberUrn(sizeUrn: string, index: number): string {
  return `${sizeUrn}-${index}`
    .replace(`${SIZE_TYPE}::`, `${RENTAL_TYPE}::`)
    .replace(`${PLUGIN_SIZE_TYPE}::`, `${PLUGIN_RENTAL_TYPE}::`);
}

/** The URN that the dynamic provider gives the same entry. Any other URN is returned as it is. */
export function dynamicUrnOf(urn: string): string {
  // A fleet's entries are its own children, in both front ends.
  return urn
    .replace(`${GPU_TYPE}$${PLUGIN_RENTAL_TYPE}::`, `${PLUGIN_RENTAL_TYPE}::`)
    .replace(`${GPU_TYPE}$${PLUGIN_READINESS_TYPE}::`, `${PLUGIN_READINESS_TYPE}::`)
    .replace(`${PLUGIN_RENTAL_TYPE}::`, `${RENTAL_TYPE}::`)
    .replace(`${PLUGIN_READINESS_TYPE}::`, `${READINESS_TYPE}::`)
    .replace(`${PLUGIN_SIZE_TYPE}::`, `${SIZE_TYPE}::`);
}

/** Whether two URNs name the same entry, though a stack may have been rewritten in another language between them. */
export function isSameEntry(a: string, b: string): boolean {
  return dynamicUrnOf(a) === dynamicUrnOf(b);
}

/**
 * The way to name a GPU or a fleet in `--target`, `--exclude` and `--replace`, quoted for a shell. Given any URN
 * of a GPU, it matches both entries and the plugin's component. Given a fleet's, it matches the members too.
 */
export function patternFor(urn: string): string {
  const { type, name } = parseUrn(urn);
  const pattern = `**pendra:**::${name}${type === FLEET_TYPE ? "*" : ""}`;
  return `'${pattern.replaceAll("'", "'\\''")}'`;
}

/** The URN that the engine gives a component's child. */
export function childUrn(parent: string, type: string, name: string): string {
  const [stack, project, types] = parent.split("::");
  return [stack, project, `${types}$${type}`, name].join("::");
}

/** A member's place in its fleet, which its name ends in. */
export const memberIndex = (urn: string): number => Number(/-(\d+)$/.exec(urn)?.[1]);

export function parseUrn(urn: string): { stack: string; project: string; type: string; name: string } {
  const [stack = "", project = "", types = "", ...name] = urn.replace("urn:pulumi:", "").split("::");
  return { stack, project, type: types.replace(/.*\$/, ""), name: name.join("::") };
}
