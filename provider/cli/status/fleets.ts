import { decideSize } from "../../actions/load";
import { groupBy } from "../../base/group-by";
import { parseScale } from "../../component/scale";
import type { Connection } from "../../core/connection";
import type { Resource } from "../../engine/deployment";
import type { Fleet } from "../stacks/fleets";
import { ownerOf } from "../stacks/owners";
import type { Stack } from "../stacks/read";
import type { FleetStatus, GpuStatus } from "./shape";

/** Each fleet of the stacks, also one with no members. */
export function assessFleets(
  connection: Connection,
  stacks: Stack[],
  gpus: GpuStatus[],
): Promise<FleetStatus[]> {
  const byId = new Map(gpus.map((gpu) => [gpu.rentalId, gpu]));
  const assessFleet = async ({ urn, entries, scaling }: Fleet): Promise<FleetStatus> => {
    const { stack, resource: name } = ownerOf(urn);
    const gpusOf = (some: Resource[]): GpuStatus[] => [
      ...new Set(some.flatMap(({ id }) => byId.get(id ?? "") ?? [])),
    ];
    const size = entries.filter((entry) => !entry.delete).length;
    // A replaced GPU takes requests until it is stopped, so its member serves.
    const members = groupBy(entries, (entry) => entry.urn);
    const serving = gpusOf(entries).some(({ isServing }) => isServing === null)
      ? null
      : [...members.values()].filter((own) => gpusOf(own).some(({ isServing }) => isServing)).length;
    const fixed = { stack, name, size, serving, min: size, max: size, load: null, nextSize: null };
    if (!scaling) return fixed;

    const models = [scaling.models, gpusOf(entries).map((gpu) => gpu.models)]
      .flat(2)
      .filter((id) => typeof id === "string");
    const current = { size, workerIds: gpusOf(entries).flatMap(({ workerId }) => workerId ?? []) };
    const next = await decideSize(
      connection,
      { scale: parseScale(scaling.scale), models, current },
      { always: true },
    );
    const { min, max } = next.bounds;
    return { ...fixed, min, max, load: "load" in next ? next.load : null, nextSize: next.size };
  };
  return Promise.all(stacks.flatMap(({ fleets = [] }) => fleets).map(assessFleet));
}
