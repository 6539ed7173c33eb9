// These names are written into every stack's state. They can never change without a migration.

/** A GPU is two entries in the state: its rental, and the wait for that to serve. A scaled fleet has one more. */
export type EntryKind = "rental" | "wait" | "size";

/** What the dynamic provider calls each kind of entry, in its type and in its forwarder. */
export const DYNAMIC_NAMES = { rental: "RentedGpu", wait: "Readiness", size: "FleetSize" } as const;
const PLUGIN_NAMES = { rental: "Rental", wait: "Readiness", size: "FleetSize" };
const KINDS = Object.keys(DYNAMIC_NAMES) as EntryKind[];

/** Of the plugin's types, and of data sources. */
export const TOKEN_PREFIX = "pendra:index:";
export const DYNAMIC_PREFIX = "pulumi-nodejs:dynamic/pendra:";
export const dynamicType = (kind: EntryKind): string => DYNAMIC_PREFIX + DYNAMIC_NAMES[kind];
export const pluginType = (kind: EntryKind): string => TOKEN_PREFIX + PLUGIN_NAMES[kind];

/** The component that is the parent of a GPU's entries in the plugin. */
export const GPU_TYPE = "pendra:index:RentedGpu";
/** A component in both front ends. Its size and its members' entries are its own children. */
export const FLEET_TYPE = "pendra:index:GpuFleet";

const KIND_OF_TYPE = new Map(
  KINDS.flatMap((kind) => [dynamicType(kind), pluginType(kind)].map((type) => [type, kind])),
);

export const kindOf = (type: string): EntryKind | undefined => KIND_OF_TYPE.get(type);

/** The URN of a rental's entry, from that of the wait or the size that is beside it. */
export function rentalUrnOf(urn: string, from: EntryKind = "wait"): string {
  return urn
    .replace(`${dynamicType(from)}::`, `${dynamicType("rental")}::`)
    .replace(`${pluginType(from)}::`, `${pluginType("rental")}::`);
}

/** The URN of a member's rental, from that of its fleet's size. */
export const memberUrn = (sizeUrn: string, index: number): string =>
  rentalUrnOf(`${sizeUrn}-${index}`, "size");

/** The URN that the dynamic provider gives the same entry. Any other URN is returned as it is. */
export function dynamicUrnOf(urn: string): string {
  const kind = kindOf(parseUrn(urn).type);
  if (!kind) return urn;
  const type = `${pluginType(kind)}::`;
  return urn.replace(`${GPU_TYPE}$${type}`, type).replace(type, `${dynamicType(kind)}::`);
}

/** Whether two URNs name the same entry, though a stack may have been rewritten in another language between them. */
export const isSameEntry = (a: string, b: string): boolean => dynamicUrnOf(a) === dynamicUrnOf(b);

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
