import { kindOf } from "../component/names";
import type { Scale } from "../component/scale";
import type { Properties } from "../component/values";
import type { Deployment, Resource } from "../engine/deployment";
import { inputSchema } from "./inputs";

/** A scaled fleet's own entry in an exported state. */
export interface SizeEntry {
  urn: string;
  /** Its members' entries have this as their parent. */
  fleetUrn: string;
  /** What the last run wanted. If that run failed, the fleet may have more members or fewer. */
  size: number;
  scale: Scale;
  models: string[];
  resource: Resource;
}

export function sizeEntries({ resources }: Deployment): SizeEntry[] {
  return resources.flatMap((resource) => {
    const { urn, type, parent, outputs } = resource;
    if (kindOf(type) !== "size" || resource.delete) return [];
    const { size, scale } = outputs as Pick<SizeEntry, "size" | "scale">;
    return [{ urn, fleetUrn: parent ?? "", size, scale, models: modelsOf(outputs), resource }];
  });
}

/** The models of a fleet and of its `next`, but for any that are encrypted. */
export function modelsOf({ models, next }: Properties): string[] {
  const lists = [models, (next as Properties | undefined)?.models];
  return lists.flatMap((list) => inputSchema.shape.models.safeParse(list).data ?? []);
}
