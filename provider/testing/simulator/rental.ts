/** A worker's `status` in `GET /workers`. */
export type WorkerStatus = "healthy" | "stale" | "unhealthy" | "offline";

type WorkerChange = { status: WorkerStatus; at: number };

/** How a simulated rental boots. Seconds are divided by the simulator's speed. */
export interface Boot {
  /** Each `boot_phase` and how long it lasts. The worker connects, and billing starts, after the last. */
  phases: [phase: string | null, seconds: number][];
  /** How long after connecting the download begins. */
  downloadDelaySeconds: number;
  /** The legs of the download, which is linear within each. The last one's end is the download's. */
  download: [seconds: number, toPercent: number][];
  /** Holds the boot half-way through this stage, until `release` is called. */
  stall?: "boot" | "download";
  /** Fails the boot with this error, where the worker would have connected. */
  failure?: string;
  /** The audit record, or null for a rental that never gets one. */
  placement?: object | null;
  /** What the worker ends up serving, if not the models that were asked for. */
  installed?: string[];
  /** What the rental costs, if not the catalogue's price. */
  pricePerHourGbp?: number;
  /** What the worker is from when it connects. The default is `"healthy"`. */
  workerStatus?: WorkerStatus;
}

export const DEFAULT_BOOT: Boot = {
  phases: [
    [null, 40],
    ["docker_ready", 10],
    ["pulling_image", 60],
    ["worker_started", 10],
  ],
  downloadDelaySeconds: 0,
  download: [[120, 100]],
};

export interface RentalOrder {
  gpuModelId: string;
  tierId: string;
  models?: string[];
  name?: string;
  organisation?: string;
}

/** A rental's facts. Its state at any instant follows from them, so the simulator needs no timers. */
export interface RentalRecord extends Required<RentalOrder> {
  id: string;
  label: string;
  tierLabel: string;
  pricePerHourGbp: number;
  boot: Boot;
  speed: number;
  createdAt: number;
  releasedAt?: number;
  stoppedAt?: number;
  stoppedBy?: "api" | "outside";
  /** What `setWorkerStatus` has set, oldest first. */
  workerChanges?: WorkerChange[];
  /** What `setWorkerModels` has set. */
  workerModels?: string[];
  /** Pendra answers 404 for it. */
  forgotten?: boolean;
}

export function timestamp(time: number | undefined): string | null {
  return time === undefined ? null : new Date(time).toISOString().replace(/\.\d+/, "");
}

export const workerIdOf = (rentalId: string): string => `wrk-${rentalId.replaceAll("-", "").slice(-16)}`;

const total = (seconds: number[]): number => seconds.reduce((sum, part) => sum + part, 0);

/** A rental as it stands at one instant. */
export class SimulatedRental {
  readonly workerId = workerIdOf(this.record.id);
  readonly stoppedAt = (this.record.stoppedAt ?? Infinity) <= this.time ? this.record.stoppedAt : undefined;
  /** When billing began. */
  readonly startedAt: number | undefined;
  /** When its models were all there. */
  readonly readyAt: number | undefined;
  readonly isPlaced: boolean;
  private readonly hasFailed: boolean;
  /** Seconds of its boot that have passed. */
  private readonly elapsed: number;
  private readonly downloadBegins: number;

  constructor(
    readonly record: RentalRecord,
    private readonly time: number,
  ) {
    const { boot, createdAt, speed } = record;
    const connects = total(boot.phases.map(([, seconds]) => seconds));
    const downloadTakes = total(boot.download.map(([seconds]) => seconds));
    this.downloadBegins = connects + boot.downloadDelaySeconds;
    const completes = record.models.length > 0 ? this.downloadBegins + downloadTakes : connects;

    const halfWay = { boot: connects / 2, download: this.downloadBegins + downloadTakes / 2 };
    const stallsAt = boot.stall ? halfWay[boot.stall] : Infinity;
    const unhindered = (seconds: number): number => createdAt + (seconds * 1000) / speed;
    const heldMs = boot.stall ? Math.max((record.releasedAt ?? Infinity) - unhindered(stallsAt), 0) : 0;

    const until = this.stoppedAt ?? time;
    const reached = (seconds: number): number | undefined => {
      const at = unhindered(seconds) + (seconds > stallsAt ? heldMs : 0);
      return at <= until ? at : undefined;
    };
    const age = ((until - createdAt) * speed) / 1000;
    this.elapsed = Math.max(Math.min(age, stallsAt), age - (heldMs * speed) / 1000);
    this.hasFailed = boot.failure !== undefined && reached(connects) !== undefined;
    this.startedAt = boot.failure === undefined ? reached(connects) : undefined;
    this.readyAt = boot.failure === undefined ? reached(completes) : undefined;
    this.isPlaced =
      boot.placement !== null && this.elapsed >= Math.min((boot.phases[0]?.[1] ?? 0) / 2, connects / 4);
  }

  get status(): string {
    if (this.stoppedAt !== undefined) return "stopped";
    if (this.hasFailed) return "failed";
    return this.startedAt === undefined ? "provisioning" : "running";
  }

  /** Each status that the worker has had, oldest first. Empty until it connects. */
  get workerHistory(): WorkerChange[] {
    const { startedAt, stoppedAt, record } = this;
    if (startedAt === undefined) return [];
    const changes: WorkerChange[] = [
      { status: "healthy", at: startedAt },
      { status: record.boot.workerStatus ?? "healthy", at: startedAt },
      ...(record.workerChanges ?? [])
        .filter(({ at }) => at <= (stoppedAt ?? this.time))
        .map(({ status, at }) => ({ status, at: Math.max(at, startedAt) })),
    ];
    if (stoppedAt !== undefined) changes.push({ status: "offline", at: stoppedAt });
    return changes.filter(({ status }, index) => status !== changes[index - 1]?.status);
  }

  get workerStatus(): WorkerStatus | undefined {
    return this.workerHistory.at(-1)?.status;
  }

  get offlineSince(): number | undefined {
    const last = this.workerHistory.at(-1);
    return last?.status === "offline" ? last.at : undefined;
  }

  get isConnected(): boolean {
    return this.startedAt !== undefined && this.offlineSince === undefined;
  }

  get installedModels(): string[] {
    const { workerModels, boot, models } = this.record;
    return this.readyAt === undefined ? [] : (workerModels ?? boot.installed ?? models);
  }

  get servedModels(): string[] {
    return this.isConnected ? this.installedModels : [];
  }

  /** Simulated hours, from `since` if billing began before it. */
  hours(since: number = 0): number {
    if (this.startedAt === undefined) return 0;
    const ms = Math.max((this.stoppedAt ?? this.time) - Math.max(this.startedAt, since), 0);
    return (ms * this.record.speed) / 3_600_000;
  }

  cost(since?: number): number {
    return Math.round(this.hours(since) * this.record.pricePerHourGbp * 100) / 100;
  }

  /** What the rental and its line of the bill both have. */
  summary(): object {
    const { gpuModelId, label, tierLabel, pricePerHourGbp } = this.record;
    const offer = {
      gpu_model_id: gpuModelId,
      label,
      tier_label: tierLabel,
      price_per_hour_gbp: pricePerHourGbp,
    };
    return {
      ...offer,
      status: this.status,
      started_at: timestamp(this.startedAt),
      stopped_at: timestamp(this.stoppedAt),
    };
  }

  /** As the API sends it. */
  toJSON(): object {
    const { record, status } = this;
    return {
      id: record.id,
      ...this.summary(),
      requested_tier_id: record.tierId,
      worker_id: this.workerId,
      models: record.models,
      accrued_cost_gbp: this.cost(),
      hours_billed: this.hours(),
      connected: this.isConnected,
      created_at: timestamp(record.createdAt),
      error: this.hasFailed ? record.boot.failure : null,
      boot_phase: this.startedAt === undefined ? this.phase() : null,
      model_download: status === "running" ? this.download() : null,
    };
  }

  private phase(): string | null {
    let ends = 0;
    const { phases } = this.record.boot;
    return (phases.find(([, seconds]) => this.elapsed < (ends += seconds)) ?? phases.at(-1))?.[0] ?? null;
  }

  private download(): object | null {
    let left = this.elapsed - this.downloadBegins;
    if (this.readyAt !== undefined || left < 0) return null;
    let percent = 0;
    for (const [seconds, toPercent] of this.record.boot.download) {
      percent += (toPercent - percent) * (left < seconds ? left / seconds : 1);
      left -= seconds;
      if (left < 0) break;
    }
    const count = this.record.models.length;
    const completed = Math.min(Math.floor((count * percent) / 100), count - 1);
    return { total: count, completed, progress_pct: Math.floor(percent) };
  }
}
