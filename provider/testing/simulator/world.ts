import { randomUUID } from "node:crypto";
import {
  type Boot,
  DEFAULT_BOOT,
  type RentalOrder,
  type RentalRecord,
  SimulatedRental,
  timestamp,
  workerIdOf,
  type WorkerStatus,
} from "./rental";
import { type CatalogueEntry, type CatalogueTier, defaultCatalogue, defaultModels } from "./stock";

export type Permission = "gpu_rental" | "usage:read" | "workers:read";

/** What an API key may do. */
export interface Key {
  /** By default, `"default"`. A key sees only its own organisation's rentals. */
  organisation?: string;
  /** By default, `"owner"`. A member may read, but not rent or stop. */
  role?: "owner" | "operator" | "member";
  /** By default, all of them. Inference needs none. */
  permissions?: Permission[];
  /** False for a key that may not run inference. */
  inference?: boolean;
}

/** The simulator's settings. Each is also a field of the simulator, and can be changed while it runs. */
class Settings {
  /** How many times faster than real life boots, the rent limit and the bill run. */
  speed = 60;
  /** The limit on POSTs, in real seconds. The default is 60 divided by `speed`. */
  rentIntervalSeconds = 1;
  /** The keys that are accepted. */
  keys: Record<string, Key> = { [SIMULATOR_KEY]: {} };
  /** Accepts any key as an owner's of the default organisation. */
  acceptAnyKey = false;
  catalogue = defaultCatalogue();
  models = defaultModels();
  /** Changes to how every rental boots. */
  boot: Partial<Boot> = {};
  /** The Free plan has no power history. */
  plan: "free" | "pro" = "pro";
  monthlyBudgetGbp: number | null = null;
  /** How far behind `GET /compute/instances` is. */
  listLagMs = 0;
  /** How long `GET /workers` goes on listing a worker that is offline or stopped. The default is an hour. */
  forgetWorkersAfterMs = 3_600_000;
  /** Sends a request to another worker when the one that it is pinned to can't serve. By default it is refused. */
  reroutePinned = false;
  /** How many requests a worker runs at once. The default is 4. */
  slots = 4;
  /** The clock, for tests in virtual time. */
  now: () => number = Date.now;
}
export type WorldOptions = Partial<Settings>;

/** One rental in the ledger: the truth that tests judge by. Times are in milliseconds since 1970. */
export interface LedgerEntry
  extends
    Required<RentalOrder>,
    Pick<RentalRecord, "id" | "createdAt" | "stoppedBy">,
    Pick<SimulatedRental, "workerId" | "status" | "workerStatus" | "startedAt" | "readyAt" | "stoppedAt"> {
  costGbp: number;
}

export interface LogRow extends Record<string, unknown> {
  created_at: string | null;
  model: string;
  worker_id: string;
  total_tokens: number;
}

interface InflightRequest {
  taskId: string;
  workerId: string;
  model: string;
  requestType: string;
  startedAt: number;
}

export const SIMULATOR_KEY = "pdr_sk_simulator";
export const DEFAULT_ORGANISATION = "default";
export const DEFAULT_MODEL = "qwen3.5:4b";

/** What exists at the simulated Pendra, and the ways in which a test can change it behind the API's back. */
export class World extends Settings {
  /** Plain data, so that it can be saved and put back. */
  readonly records: RentalRecord[] = [];
  /** Finished inference requests, oldest first. */
  usage: { organisation: string; row: LogRow }[] = [];
  readonly inflight = new Set<InflightRequest>();
  readonly lastPostAt = new Map<string, number>();
  private readonly nextBoots: Partial<Boot>[] = [];

  constructor(options: WorldOptions = {}) {
    super();
    const given = Object.entries(options).filter(([, value]) => value !== undefined);
    Object.assign(this, Object.fromEntries(given));
    this.rentIntervalSeconds = options.rentIntervalSeconds ?? 60 / this.speed;
  }

  /** Every rental ever made, oldest first. */
  ledger(): LedgerEntry[] {
    const now = this.now();
    return this.records.map((record) => {
      const snapshot = new SimulatedRental(record, now);
      const { id, organisation, gpuModelId, tierId, models, name, createdAt, stoppedBy } = record;
      const { workerId, status, workerStatus, startedAt, readyAt, stoppedAt } = snapshot;
      const order = { id, organisation, gpuModelId, tierId, models, name };
      const times = { createdAt, startedAt, readyAt, stoppedAt };
      return { ...order, workerId, status, workerStatus, costGbp: snapshot.cost(), ...times, stoppedBy };
    });
  }

  /** The rentals that haven't been stopped: billing, or booting and about to. */
  billing(): LedgerEntry[] {
    return this.ledger().filter(({ status }) => status !== "stopped");
  }

  /** Sets how the next rentals boot, one each, in order. */
  nextBoot(...boots: Partial<Boot>[]): void {
    this.nextBoots.push(...boots);
  }

  /** Lets every stalled boot go on. */
  release(): void {
    for (const record of this.records) record.releasedAt ??= this.now();
  }

  /** Moves Pendra's clock, and with it every boot, bill and request. */
  advance(ms: number): void {
    const { now } = this;
    this.now = () => now() + ms;
  }

  /** Makes a rental with no request, as someone in the console would. Returns its id. */
  rent({ gpuModelId, tierId, models = [], name, organisation = DEFAULT_ORGANISATION }: RentalOrder): string {
    const { gpu, tier } = this.offer(gpuModelId, tierId);
    if (!gpu || !tier) return lacks(`${gpuModelId} in ${tierId}`);
    const boot = { ...DEFAULT_BOOT, ...this.boot, ...this.nextBoots.shift() };
    const [id, label, tierLabel] = [randomUUID(), gpu.label ?? gpuModelId, tier.label ?? tierId];
    const order = { organisation, gpuModelId, tierId, models, name: name ?? `Rented ${label}` };
    const offer = { label, tierLabel, pricePerHourGbp: boot.pricePerHourGbp ?? tier.price_per_hour_gbp };
    this.records.push({ id, ...order, ...offer, boot, speed: this.speed, createdAt: this.now() });
    return id;
  }

  offer(gpuModelId: string, tierId: string): { gpu?: CatalogueEntry; tier?: CatalogueTier } {
    const gpu = this.catalogue.find((gpu) => gpu.gpu_model_id === gpuModelId);
    return { gpu, tier: gpu?.tiers.find((tier) => tier.tier_id === tierId) };
  }

  runningOn(workerId: string): InflightRequest[] {
    return [...this.inflight].filter((request) => request.workerId === workerId);
  }

  /** Stops a rental, as auto-stop or the console would. */
  stop(id: string, by: "api" | "outside" = "outside"): void {
    const record = this.record(id);
    if (record.stoppedAt === undefined) Object.assign(record, { stoppedAt: this.now(), stoppedBy: by });
  }

  /** Stops a rental and erases it from the API, which then answers 404. */
  forget(id: string): void {
    this.stop(id);
    this.record(id).forgotten = true;
  }

  /** Changes a worker's health from now on. The rental of an offline worker stays `running`, and bills on. */
  setWorkerStatus(workerId: string, status: WorkerStatus): void {
    (this.worker(workerId).workerChanges ??= []).push({ status, at: this.now() });
  }

  /** Changes which models a worker lists and serves. With no list, it has those of its boot again. */
  setWorkerModels(workerId: string, models?: string[]): void {
    this.worker(workerId).workerModels = models;
  }

  /** Begins an inference request on a worker. Call the result to finish it. */
  beginRequest(
    workerId: string,
    model: string = this.recordOfWorker(workerId)?.models[0] ?? DEFAULT_MODEL,
    requestType: string = "chat",
    startedAt: number = this.now(),
  ): (outcome?: "cancelled", finishedAt?: number) => void {
    const request = { taskId: randomUUID(), workerId, model, requestType, startedAt };
    this.inflight.add(request);
    return (outcome, finishedAt = this.now()) => {
      if (!this.inflight.delete(request)) return;
      this.logRequests(workerId, 1, model, {
        created_at: timestamp(finishedAt),
        request_duration_ms: Math.round(finishedAt - startedAt),
        request_type: requestType,
        ...(outcome === "cancelled" && { status_code: 499, error_message: "Client disconnected" }),
      });
    };
  }

  /** Adds finished inference requests to the usage log. The worker needn't be a rented one. */
  logRequests(workerId: string, count = 1, model = DEFAULT_MODEL, overrides: object = {}): void {
    const rental = this.recordOfWorker(workerId);
    const fields = {
      created_at: timestamp(this.now()),
      model,
      request_type: "chat",
      status_code: 200,
      error_message: null,
      prompt_tokens: 12,
      completion_tokens: 8,
      total_tokens: 20,
      request_duration_ms: 400,
      time_to_first_token_ms: 90,
      tokens_per_second: 25.8,
      draft_acceptance_rate: null,
      worker_id: workerId,
      worker_name: rental?.name ?? workerId,
      ...overrides,
    };
    const organisation = rental?.organisation ?? DEFAULT_ORGANISATION;
    for (let index = 0; index < count; index++)
      this.usage.push({ organisation, row: { id: randomUUID(), ...fields } });
  }

  /** An organisation's rentals, as the API knows them at an instant. */
  snapshots(organisation: string, time: number = this.now()): SimulatedRental[] {
    const own = this.records.filter((record) => record.organisation === organisation && !record.forgotten);
    return own
      .filter(({ createdAt }) => createdAt <= time)
      .map((record) => new SimulatedRental(record, time));
  }

  private recordOfWorker(workerId: string): RentalRecord | undefined {
    return this.records.find(({ id }) => workerIdOf(id) === workerId);
  }

  private worker(workerId: string): RentalRecord {
    return this.recordOfWorker(workerId) ?? lacks(`worker ${workerId}`);
  }

  private record(id: string): RentalRecord {
    return this.records.find((record) => record.id === id) ?? lacks(`rental ${id}`);
  }
}

function lacks(what: string): never {
  throw new Error(`The simulator has no ${what}.`);
}
