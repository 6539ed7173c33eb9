import type { Client } from "../../api/client";
import { logSince } from "../../api/paging";
import { parseTime } from "../../base/clock";
import { placementBreach } from "../../core/limits/limits";
import type { RentalLine } from "./format";

export interface WorkerUse {
  /** Null for requests that were answered by a worker which the log doesn't name. */
  workerId: string | null;
  workerName?: string | null;
  requests: number;
}

/**
 * Counts each worker's requests. It reads the whole log for the period, since Pendra's own breakdown stops at ten
 * workers, and the eleventh may be the one abroad. A row whose time can't be read counts as within the period.
 */
export async function countRequests(client: Client, from: number, until: number): Promise<WorkerUse[]> {
  const uses = new Map<string | null, WorkerUse>();
  for await (const rows of logSince(client, from)) {
    for (const { workerId = null, workerName, createdAt, statusCode } of rows) {
      const reachedNoWorker = !workerId && (statusCode ?? 0) >= 400;
      if (reachedNoWorker || parseTime(createdAt) >= until) continue;
      uses.getOrInsert(workerId, { workerId, workerName, requests: 0 }).requests++;
    }
  }
  return [...uses.values()];
}

/** The workers that served, and whose placement differs or isn't known. A path that is given twice allows either value. */
export function findBreaches(
  uses: WorkerUse[],
  rentals: RentalLine[],
  required: [path: string, value: string][],
): (WorkerUse & { why: string })[] {
  const valuesOf = (path: string): string[] => required.flatMap((pair) => (pair[0] === path ? pair[1] : []));
  const requirePlacement = Object.fromEntries(required.map(([path]) => [path, valuesOf(path)]));
  const byWorker = new Map(rentals.map((rental) => [rental.workerId ?? "", rental]));
  return uses.flatMap((use) => {
    const rental = use.workerId ? byWorker.get(use.workerId) : undefined;
    const why = rental?.placement
      ? placementBreach(rental.placement, { requirePlacement })?.replace("requirePlacement", "--require")
      : `its placement is unknown, since it ${rental ? "has no audit record" : "isn't a known rental"}`;
    return why ? { ...use, why } : [];
  });
}
