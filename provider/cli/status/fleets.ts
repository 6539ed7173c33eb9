import { decideSize } from "../../actions/load";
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
    const gpusOf = (some: Resource[]): GpuStatus[] => some.flatMap(({ id }) => byId.get(id ?? "") ?? []);
    const size = entries.filter((entry) => !entry.delete).length;
    // A replaced GPU takes requests until it is stopped, so its member serves.
    const members = Map.groupBy(entries, (entry) => entry.urn).values();
    // After a shrink that was cut short, two members may share one GPU.
    const servers = new Set(
      members.flatMap((own) =>
        gpusOf(own)
          .filter(({ isServing }) => isServing)
          .slice(0, 1),
      ),
    );
    const serving = gpusOf(entries).some(({ isServing }) => isServing === null) ? null : servers.size;
    const fixed = { stack, name, size, serving, min: size, max: size, load: null, nextSize: null };
    if (!scaling) return fixed;

    const named = [scaling.models, ...gpusOf(entries).map((gpu) => gpu.models)].flat();
    const current = { size, workerIds: gpusOf(entries).flatMap(({ workerId }) => workerId ?? []) };
    const fleet = {
      scale: parseScale(scaling.scale),
      models: named.filter((id) => typeof id === "string"),
      current,
    };
    const { bounds, load = null, size: nextSize } = await decideSize(connection, fleet, { always: true });
    return { ...fixed, min: bounds.min, max: bounds.max, load, nextSize };
  };
  return Promise.all(stacks.flatMap(({ fleets = [] }) => fleets).map(assessFleet));
}
