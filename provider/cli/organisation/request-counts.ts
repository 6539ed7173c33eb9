import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import { LOG_PAGE_SIZE, pages } from "../../api/paging";
import { MINUTE, parseTime } from "../../base/clock";
import type { Connection } from "../../core/connection";

export interface RequestCount {
  workerName?: string | null;
  requests: number;
}

/**
 * Counts each worker's requests, or returns undefined for a key without `usage:read`. It reads the whole log
 * for the period, since Pendra's own breakdown stops at ten workers, and the eleventh may be the one abroad.
 */
export async function countRequests(
  { client }: Connection,
  days: number,
): Promise<Map<string, RequestCount> | undefined> {
  const counts = new Map<string, RequestCount>();
  try {
    for await (const rows of pages(client, endpoints.usageLogs, LOG_PAGE_SIZE)) {
      const since = client.serverNow() - days * 24 * 60 * MINUTE;
      const recent = rows.filter(({ createdAt }) => !(parseTime(createdAt) < since));
      for (const { workerId, workerName } of recent) {
        if (!workerId) continue;
        const use = counts.get(workerId) ?? { workerName, requests: 0 };
        use.requests++;
        counts.set(workerId, use);
      }
      if (recent.length < rows.length) break;
    }
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
  return counts;
}
