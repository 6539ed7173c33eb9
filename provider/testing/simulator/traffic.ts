import { timestamp } from "./rental";
import type { World } from "./world";

/** Requests for one model, evenly spaced and of one length, so that a test knows what load to expect. */
export interface Traffic {
  /** How many slots they would keep busy: a number, or a function of Pendra's time. */
  busySlots: number | ((time: number) => number);
  /** The default is `"qwen3.5:4b"`. */
  model?: string;
  /** How long each runs. The default is 8. */
  seconds?: number;
  /** Rewrites the model's log as if this traffic had been served for the last hour. */
  backfill?: boolean;
}

const LATE_MS = 10_000;
const PATIENCE_MS = 300_000;

/** Plays a model's traffic a second at a time, when someone looks, so it needs no timer and follows any clock. */
export class TrafficPlayer {
  /** Of those that came: how many started, waited over 10 s, lost their worker, and found none or gave up. */
  readonly counts = { started: 0, late: 0, cutOff: 0, unserved: 0 };
  /** When each queued request came, oldest first. */
  private queue: number[] = [];
  private running: { workerId: string; endsAt: number; finish: ReturnType<World["beginRequest"]> }[] = [];
  private workers: string[] = [];
  private traffic: Traffic = { busySlots: 0 };
  private owed = 0;
  /** Pendra's time, up to which it has played. */
  time: number;

  constructor(
    private readonly world: World,
    private readonly model: string,
  ) {
    this.time = world.now();
  }

  play(traffic: Traffic): void {
    const { world, model } = this;
    const { busySlots, seconds = 8 } = traffic;
    if (!(seconds > 0 && (typeof busySlots === "function" || (busySlots >= 0 && busySlots < Infinity))))
      throw new Error("Traffic needs busySlots of 0 or more, and seconds above 0.");
    this.traffic = traffic;
    if (!traffic.backfill) return;
    this.queue = [];
    world.usage = world.usage.filter(({ row }) => row.model !== model);
    for (let time = this.time - 3_600_000; time <= this.time; time += 1000)
      world.logRequests("wrk-gone", this.arrivals(time), model, {
        created_at: timestamp(time),
        request_duration_ms: this.durationMs,
      });
    world.usage.sort((a, b) => Date.parse(`${a.row.created_at}`) - Date.parse(`${b.row.created_at}`));
  }

  /** The workers share one queue, and each reports its part. */
  queuedFor(workerId: string): number {
    const index = this.workers.indexOf(workerId);
    return index < 0 ? 0 : Math.floor((this.queue.length + index) / this.workers.length);
  }

  playOneSecond(): void {
    const { world, model, counts, queue } = this;
    const time = (this.time += 1000);
    const connected = world.snapshots("default", time).filter(({ isConnected }) => isConnected);
    this.workers = connected
      .filter(
        ({ servedModels, workerStatus }) => servedModels.includes(model) && workerStatus !== "unhealthy",
      )
      .map(({ workerId }) => workerId);
    this.running = this.running.filter(({ workerId, endsAt, finish }) => {
      const isDone = endsAt <= time;
      if (!isDone && connected.some((worker) => worker.workerId === workerId)) return true;
      finish(isDone ? undefined : "cancelled", Math.min(endsAt, time));
      if (!isDone) counts.cutOff++;
      return false;
    });

    for (let count = this.arrivals(time); count > 0; count--) queue.push(time);
    for (let cameAt = queue[0]; cameAt !== undefined; queue.shift(), cameAt = queue[0]) {
      const workerId = world.leastBusy(this.workers);
      if (!workerId || time - cameAt > PATIENCE_MS) counts.unserved++;
      else if (world.activeTasks(workerId) >= world.slots) break;
      else {
        const finish = world.beginRequest(workerId, model, "chat", time);
        this.running.push({ workerId, endsAt: time + this.durationMs, finish });
        counts.started++;
        if (time - cameAt > LATE_MS) counts.late++;
      }
    }
  }

  private get durationMs(): number {
    return (this.traffic.seconds ?? 8) * 1000;
  }

  private arrivals(time: number): number {
    const { busySlots } = this.traffic;
    this.owed += ((typeof busySlots === "number" ? busySlots : busySlots(time)) * 1000) / this.durationMs;
    const count = Math.floor(this.owed);
    this.owed -= count;
    return count;
  }
}
