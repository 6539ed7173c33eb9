import * as endpoints from "../api/endpoints";
import { hasStatus, isTransient } from "../api/errors";
import { EVENT_PAGE_SIZE, LOG_PAGE_SIZE, pages } from "../api/paging";
import type { InflightRequest, UsageLog } from "../api/schemas/usage";
import type { Worker, WorkerEvent } from "../api/schemas/workers";
import { MINUTE, parseTime, SECOND } from "../base/clock";
import { distinct } from "../base/collections";
import { orThrow, PendraError, unlessFailed } from "../base/errors";
import { includesId } from "../base/ids";
import { total } from "../base/money";
import { boundsAt, type Scale } from "../component/scale";
import type { Connection } from "../core/connection";
import { isHealthy, modelsOf } from "../core/serving/condition";
import { explainSize, type FleetLoad, LOOK_BACK_MS, type Sizing, withinBounds } from "../rules/sizing";

export interface ScaledFleet {
  scale: Scale;
  /** The models that it has or is to have. */
  models: string[];
  /** Left out for a new fleet. One that has shrunk to 0 isn't new. */
  current?: { size: number; workerIds: string[] };
}

/** Unless the load was measured, the size is the current one, brought within the bounds. */
export type SizeDecision = Sizing & { kind: "measured" | "fixed" | "doubt" | "forbidden" };

/** With the workers, their events and the requests in flight, that leaves two of a decision's 30 requests for retries. */
export const MOST_LOG_PAGES = 25;
/** What Pendra's documentation shows, for when no worker can say. */
const USUAL_SLOTS = 4;

/** The whole organisation's. */
interface Usage {
  now: number;
  workers: Worker[];
  inflight: InflightRequest[];
  /** Newest first. */
  log: UsageLog[];
  spanMs: number;
}

/** How large a fleet should be now, and why. Bounds that leave no choice need no reading, unless `always` is set. */
export async function decideSize(
  connection: Connection,
  fleet: ScaledFleet,
  { always = false } = {},
): Promise<SizeDecision> {
  const bounds = boundsAt(fleet.scale, connection.serverNow());
  const isFixed = bounds.min === bounds.max;
  const fixed = { kind: "fixed", ...withinBounds(bounds, 0, "the bounds leave no choice") } as const;
  if (isFixed && !always) return fixed;

  const hold = (kind: "doubt" | "forbidden", why: string): SizeDecision =>
    isFixed
      ? fixed
      : { kind, ...withinBounds(bounds, fleet.current?.size ?? 0, `the load can't be seen. ${why}`) };
  const usage = await connection.shareAs("usage", () => readUsage(connection)).read(MINUTE);
  if (usage instanceof PendraError) return hold(hasStatus(usage, 403) ? "forbidden" : "doubt", usage.message);
  const seen = loadOf(fleet, usage);
  if (typeof seen === "string") return hold("doubt", seen);
  const sizing = explainSize(fleet.scale, seen, usage.spanMs);
  if (sizing.size >= seen.size) return { kind: "measured", ...sizing };
  const events = await connection
    .share(endpoints.workerEvents({ limit: EVENT_PAGE_SIZE, offset: 0 }))
    .readWithRetries(MINUTE);
  if (events instanceof PendraError && isTransient(events)) return hold("doubt", events.message);
  const isBack = seen.servers.every((id) => hasJustRecovered(unlessFailed(events) ?? [], id, usage.now));
  return isBack
    ? hold("doubt", "The fleet has only just come back from an outage.")
    : { kind: "measured", ...sizing };
}

/** The log shows no load for an outage, and the averages need a quarter of an hour to catch up. */
function hasJustRecovered(all: WorkerEvent[], id: string, now: number): boolean {
  const events = all.filter(({ workerId, transient }) => workerId === id && !transient);
  const wasDown = events.some(({ eventType }) => /disconnected|health/.test(eventType ?? ""));
  return wasDown && now - parseTime(events[0]?.createdAt) < 15 * MINUTE;
}

async function readUsage(connection: Connection): Promise<Usage> {
  const [workers, inflight] = await Promise.all([
    connection.workers.readWithRetries(SECOND).then(orThrow),
    connection.inflight.readWithRetries(SECOND).then(orThrow),
  ]);
  const usage: Usage = { now: connection.serverNow(), workers, inflight, log: [], spanMs: LOOK_BACK_MS };
  const ageOf = (row?: UsageLog): number => usage.now - parseTime(row?.createdAt);
  let count = 0;
  for await (const rows of pages(connection, endpoints.usageLogs, LOG_PAGE_SIZE)) {
    if (count === 0) usage.now = connection.serverNow();
    usage.log.push(...rows.filter((row) => !(ageOf(row) > LOOK_BACK_MS)));
    if (ageOf(rows.at(-1)) > LOOK_BACK_MS) break;
    if (++count === MOST_LOG_PAGES) return { ...usage, spanMs: ageOf(usage.log.findLast(ageOf)) };
  }
  return usage;
}

/** The part of the organisation's usage that is this fleet's, or why it can't be told. */
function loadOf(
  { models, current }: ScaledFleet,
  usage: Usage,
): (FleetLoad & { servers: string[] }) | string {
  const { now, spanMs, log } = usage;
  const connected = usage.workers.filter(({ status }) => status !== "offline");
  const own = connected.filter((worker) =>
    current
      ? includesId(current.workerIds, worker.workerId)
      : modelsOf(worker)?.some((id) => includesId(models, id)),
  );
  const outside = new Set(
    current && connected.filter((one) => !own.includes(one)).map((one) => one.workerId),
  );
  // A worker may spell a model's id in another way than its order did.
  const ids = distinct([...models, ...(current ? own.flatMap((worker) => modelsOf(worker) ?? []) : [])]);
  const counts = ({ model, workerId }: UsageLog | InflightRequest): boolean =>
    (!model || includesId(ids, model)) && !outside.has(workerId ?? "");

  // A request that failed before it ran is no load, and may have no model or duration.
  const rows = log.filter((row) => counts(row) && (row.requestDurationMs || (row.statusCode ?? 0) < 400));
  const requests = rows
    .map((row) => ({
      finishedAt: parseTime(row.model && row.createdAt),
      durationMs: row.requestDurationMs ?? NaN,
    }))
    .filter(({ finishedAt, durationMs }) => finishedAt < now + MINUTE && durationMs >= 0)
    .reverse();
  if (requests.length < 0.9 * rows.length)
    return "Over a tenth of the log's rows lack a readable time, model or duration.";
  if (!(spanMs >= 10 * SECOND)) return `${MOST_LOG_PAGES} pages of the log cover under 10 seconds.`;
  const servers = own.filter(isHealthy).map(({ workerId }) => workerId);
  if (current?.size && servers.length === 0)
    return "None of the fleet's workers is connected and healthy, so none logs its requests.";

  const slots = own.flatMap(({ maxConcurrent }) => (Number(maxConcurrent) >= 1 ? Number(maxConcurrent) : []));
  const inflight = usage.inflight.filter(counts);
  return {
    now,
    servers,
    size: current?.size ?? 0,
    slots: slots.length > 0 ? Math.min(...slots) : USUAL_SLOTS,
    running: inflight.length,
    runningForMs: inflight.flatMap(({ elapsedMs }) => (Number(elapsedMs) > 0 ? Number(elapsedMs) : [])),
    waiting: total(own.map(({ queueDepth }) => Math.max(queueDepth ?? 0, 0))),
    requests,
  };
}
