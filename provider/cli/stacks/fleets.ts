import { pick } from "../../base/collections";
import { PRICED_INPUTS } from "../../component/fleet";
import { FLEET_TYPE, kindOf } from "../../component/names";
import type { Properties } from "../../component/values";
import type { Deployment, Resource } from "../../engine/deployment";

/** A fleet in a stack's state. */
export interface Fleet {
  urn: string;
  /** Those of its members' rentals, replaced ones too. */
  entries: Resource[];
  /** If it scales, its `scale` and the inputs that its members share. */
  scaling?: Properties;
}

export function fleetsIn({ resources }: Deployment): Fleet[] {
  const children = Map.groupBy(resources, ({ parent }) => parent);
  const fleets = resources.filter((resource) => resource.type === FLEET_TYPE && !resource.delete);
  return fleets.map(({ urn }) => ({
    urn,
    entries: children.get(urn)?.filter(({ type }) => kindOf(type) === "rental") ?? [],
    scaling: scalingIn(children.get(urn)?.find(({ type }) => kindOf(type) === "size")),
  }));
}

/** Of a size entry's inputs, those that decide the bounds and the price. */
export function scalingIn(entry: { inputs: Properties } | null | undefined): Properties | undefined {
  return entry ? pick(entry.inputs, ...PRICED_INPUTS) : undefined;
}

/** The URN of a member's fleet, which is its parent, and has its name without the index. */
export function fleetUrnOf(urn: string): string | undefined {
  const [, fleet, name] = /^(.*:GpuFleet)\$[^$]*?::(.*)-\d+$/s.exec(urn) ?? [];
  return fleet && `${fleet}::${name}`;
}
