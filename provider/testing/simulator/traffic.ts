import { timestamp } from "./rental";
import { DEFAULT_MODEL, DEFAULT_ORGANISATION, World } from "./world";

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

interface Stream {
  /** How many requests come in the second that ends then. */
  arrivals(time: number): number;
  durationMs: number;
  /** When each waiting request came, oldest first. The workers share it, and each reports a part. */
  queue: number[];
  workerIds: string[];
}

/** A world with traffic. It is played a second at a time when someone looks, so it needs no timer. */
export class BusyWorld extends World {
  /** How many requests started, waited over 10 s, lost their worker, and found none or gave up after 5 minutes. */
  private readonly counts = { started: 0, late: 0, cutOff: 0, unserved: 0 };
  private readonly streams = new Map<string, Stream>();
  private running: { workerId: string; endsAt: number; finish: ReturnType<World["beginRequest"]> }[] = [];
  private playedTo = 0;

  /** Sends requests from now on, in place of the model's earlier traffic. `advance` hurries them, and `speed` doesn't. */
  playTraffic({ busySlots, model = DEFAULT_MODEL, seconds = 8, backfill }: Traffic): BusyWorld["counts"] {
    const loadAt = typeof busySlots === "function" ? busySlots : () => busySlots;
    if (!(seconds > 0 && loadAt(this.now()) >= 0 && loadAt(this.now()) < Infinity))
      throw new Error("Traffic needs busySlots of 0 or more, and seconds above 0.");
    let owed = 0;
    const arrivals = (time: number): number => Math.floor((owed = (owed % 1) + loadAt(time) / seconds));
    const durationMs = seconds * 1000;
    this.catchUp();
    const { queue = [], workerIds = [] } = backfill ? {} : (this.streams.get(model) ?? {});
    this.streams.set(model, { arrivals, durationMs, queue, workerIds });
    if (!backfill) return this.counts;

    this.usage = this.usage.filter(({ row }) => row.model !== model);
    for (let time = this.playedTo - 3_600_000; time <= this.playedTo; time += 1000) {
      const row = { created_at: timestamp(time), request_duration_ms: durationMs };
      this.logRequests("wrk-gone", arrivals(time), model, row);
    }
    this.usage.sort((a, b) => Date.parse(`${a.row.created_at}`) - Date.parse(`${b.row.created_at}`));
    return this.counts;
  }

  override advance(ms: number): void {
    super.advance(ms);
    this.catchUp();
  }

  /** Plays the traffic up to now. */
  catchUp(): void {
    const now = this.now();
    if (this.streams.size === 0) this.playedTo = now;
    while (this.playedTo + 1000 <= now) this.playSecond((this.playedTo += 1000));
  }

  queueDepth(workerId: string): number {
    const partOf = ({ queue, workerIds }: Stream): number =>
      queue.filter((_, place) => workerIds[place % workerIds.length] === workerId).length;
    return this.streams.values().reduce((sum, stream) => sum + partOf(stream), 0);
  }

  leastBusy(workerIds: string[]): string | undefined {
    const tasks = workerIds.map((id) => this.runningOn(id).length);
    return workerIds[tasks.indexOf(Math.min(...tasks))];
  }

  private playSecond(time: number): void {
    const connected = this.snapshots(DEFAULT_ORGANISATION, time).filter(({ isConnected }) => isConnected);
    this.running = this.running.filter(({ workerId, endsAt, finish }) => {
      if (endsAt > time && connected.some((worker) => worker.workerId === workerId)) return true;
      finish(endsAt > time ? "cancelled" : undefined, Math.min(endsAt, time));
      if (endsAt > time) this.counts.cutOff++;
      return false;
    });
    const able = connected.filter(({ workerStatus }) => workerStatus !== "unhealthy");
    for (const [model, stream] of this.streams) {
      const { queue, durationMs } = stream;
      stream.workerIds = able.filter((worker) => worker.servedModels.includes(model)).map((w) => w.workerId);
      for (let count = stream.arrivals(time); count > 0; count--) queue.push(time);
      for (; queue[0] !== undefined; queue.shift()) {
        const workerId = this.leastBusy(stream.workerIds);
        if (!workerId || time - queue[0] > 300_000) this.counts.unserved++;
        else if (this.runningOn(workerId).length >= this.slots) break;
        else {
          const finish = this.beginRequest(workerId, model, "chat", time);
          this.running.push({ workerId, endsAt: time + durationMs, finish });
          this.counts.started++;
          if (time - queue[0] > 10_000) this.counts.late++;
        }
      }
    }
  }
}
