import { type SimulatedRental, timestamp, type WorkerStatus } from "./rental";
import { type Call, filterBy, pageOf, Refusal, type Routes } from "./route";

const VERSION = "3.104.0";
const RANGES = new Map([
  ["1h", { seconds: 3600, resolution: 60 }],
  ["24h", { seconds: 86_400, resolution: 300 }],
  ["7d", { seconds: 7 * 86_400, resolution: 3600 }],
  ["30d", { seconds: 30 * 86_400, resolution: 3600 }],
]);
const WATTS = { "gpu:GPU-sim_0": 70, system: 180 };

const GPU_CHANNEL = { key: "gpu:GPU-sim_0", scope: "gpu", index: 0, source: "nvml", method: "measured" };
const SYSTEM_CHANNEL = { key: "system", scope: "system", source: "estimate", method: "estimated" };

export const workerRoutes: Routes = {
  "GET /workers": (call) => ({ workers: listed(call).map((rental) => describe(call, rental)) }),
  "GET /workers/events": events,
  "GET /workers/latest-version": () => ({ version: VERSION }),
  "GET /workers/{id}/power": power,
};

function connected({ world, organisation }: Call): SimulatedRental[] {
  return world.snapshots(organisation).filter(({ startedAt }) => startedAt !== undefined);
}

function listed(call: Call): SimulatedRental[] {
  const oldest = call.world.now() - call.world.forgetWorkersAfterMs;
  return connected(call).filter(({ offlineSince }) => (offlineSince ?? Infinity) >= oldest);
}

function describe({ world }: Call, rental: SimulatedRental): object {
  const { workerId, record, workerStatus, offlineSince, servedModels } = rental;
  const lastSeen = workerStatus === "stale" ? rental.workerHistory.at(-1)?.at : offlineSince;
  return {
    worker_id: workerId,
    worker_name: record.name,
    status: workerStatus,
    version: VERSION,
    models: servedModels.map((id) => ({ id })),
    active_tasks: world.runningOn(workerId).length,
    queue_depth: world.queueDepth(workerId),
    max_concurrent: world.slots,
    last_seen_seconds_ago: Math.floor((world.now() - (lastSeen ?? world.now())) / 1000),
    offline_since: timestamp(offlineSince),
    power: null,
  };
}

/** Pendra documents `disconnected` alone, so the other names are made up. */
function eventType(before: WorkerStatus, after: WorkerStatus): string {
  if (after === "offline") return "disconnected";
  return before === "offline" ? "connected" : "health_changed";
}

function events(call: Call): object[] {
  const all = connected(call).flatMap((rental) => {
    const changes = rental.workerHistory.map(({ status, at }, index, history) => {
      return {
        rental,
        type: eventType(history[index - 1]?.status ?? "offline", status),
        at,
        key: `${index}`,
      };
    });
    const at = rental.record.models.length > 0 ? rental.readyAt : undefined;
    return at === undefined ? changes : [...changes, { rental, type: "model_installed", at, key: "install" }];
  });
  all.sort((a, b) => a.at - b.at);
  const [isWorker, isType] = [filterBy(call.query, "worker_id"), filterBy(call.query, "event_type")];
  const page = pageOf(all, call.query, ({ rental, type }) => isWorker(rental.workerId) && isType(type));
  return page.map(({ rental: { record, workerId }, type, at, key }) => ({
    id: `${record.id}-${key}`,
    worker_id: workerId,
    worker_name: record.name,
    event_type: type,
    detail: null,
    metadata: { rental_id: record.id },
    created_at: timestamp(at),
    transient: false,
    actor: null,
  }));
}

function power(call: Call): object {
  const { world, id, query } = call;
  if (world.plan === "free")
    throw new Refusal(403, "Power history needs a paid plan", { type: "plan_required" });
  const rental = connected(call).find(({ workerId }) => workerId === id);
  if (!rental) throw new Refusal(404, "Worker not found");
  const range = RANGES.get(query.get("range") ?? "");
  if (!range) throw new Refusal(422, "range must be 1h, 24h, 7d or 30d");

  const from = Math.max(rental.startedAt ?? 0, world.now() - range.seconds * 1000);
  const seconds = Math.max((rental.stoppedAt ?? world.now()) - from, 0) / 1000;
  return {
    worker_id: id,
    range: query.get("range"),
    resolution_seconds: range.resolution,
    machine: "estimated",
    channels: [{ ...GPU_CHANNEL, name: rental.record.label, power_limit_w: 72 }, SYSTEM_CHANNEL],
    points: Array.from({ length: Math.ceil(seconds / range.resolution) }, (_, index) => ({
      t: timestamp(from + index * range.resolution * 1000),
      values: WATTS,
    })),
    totals: {
      energy_kwh: (WATTS.system * seconds) / 3_600_000,
      avg_w: WATTS.system,
      peak_w: WATTS.system,
      coverage: seconds / range.seconds,
    },
  };
}
