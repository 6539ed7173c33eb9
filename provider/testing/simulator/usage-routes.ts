import { timestamp } from "./rental";
import { type Call, filterBy, pageOf, type Routes, wholeNumber } from "./route";
import type { LogRow } from "./world";

type Totals = Record<"total_requests" | "total_tokens" | "total_images", number>;

// Pendra doesn't document the fields of the three kinds of total, so these are made up.
export const usageRoutes: Routes = {
  "GET /usage/inflight": inflight,
  "GET /usage/logs"({ world, organisation, query }) {
    const isWanted = filterBy(query, "worker_id");
    const page = pageOf(
      world.usage,
      query,
      (log) => log.organisation === organisation && isWanted(log.row.worker_id),
    );
    return page.map(({ row }) => row);
  },
  "GET /usage/summary": (call) => totals(recent(call)),
  "GET /usage/daily": (call) => grouped(recent(call), "date", (row) => `${row.created_at}`.slice(0, 10)),
  "GET /usage/breakdown"(call) {
    const rank = call.query.get("sort") === "requests" ? "total_requests" : "total_tokens";
    const top = (field: "model" | "worker_id"): Totals[] =>
      grouped(recent(call), field, (row) => row[field])
        .sort((a, b) => b[rank] - a[rank])
        .slice(0, 10);
    return { by_model: top("model"), by_worker: top("worker_id") };
  },
};

function inflight({ world, organisation, query }: Call): object[] {
  const isWanted = filterBy(query, "worker_id");
  const workers = world.snapshots(organisation).filter((each) => each.isConnected && isWanted(each.workerId));
  return workers.flatMap(({ workerId, record }) =>
    world.runningOn(workerId).map(({ taskId, model, requestType, startedAt }) => ({
      task_id: taskId,
      model,
      worker_id: workerId,
      worker_name: record.name,
      request_type: requestType,
      started_at: timestamp(startedAt),
      elapsed_ms: world.now() - startedAt,
      tokens_generated: null,
    })),
  );
}

function recent({ world, organisation, query }: Call): LogRow[] {
  const since = `${timestamp(world.now() - wholeNumber(query, "days", 30, [1, 365]) * 86_400_000)}`;
  const own = world.usage.filter((log) => log.organisation === organisation);
  return own.map(({ row }) => row).filter((row) => `${row.created_at}` >= since);
}

function totals(rows: LogRow[]): Totals {
  const tokens = rows.reduce((sum, row) => sum + row.total_tokens, 0);
  return { total_requests: rows.length, total_tokens: tokens, total_images: 0 };
}

function grouped(rows: LogRow[], field: string, groupOf: (row: LogRow) => string): Totals[] {
  const groups = new Map(rows.map((row) => [groupOf(row), [] as LogRow[]]));
  for (const row of rows) groups.get(groupOf(row))?.push(row);
  return [...groups].map(([name, members]) => ({ [field]: name, ...totals(members) }));
}
