import type { Client } from "../api/client";
import * as endpoints from "../api/endpoints";
import type { Gpu, Model, Placement, Rental, Spend } from "../api/schemas/compute";
import type { ServedModel } from "../api/schemas/inference";
import type { InflightRequest } from "../api/schemas/usage";
import type { Worker } from "../api/schemas/workers";
import type { Clock } from "../base/clock";
import { SharedRead } from "./shared-read";

/** A client, and the reads that many rentals need and can share. */
export class Connection {
  readonly clock: Clock;
  readonly catalogue: SharedRead<Gpu[]>;
  readonly models: SharedRead<Model[]>;
  readonly spend: SharedRead<Spend>;
  readonly rentals: SharedRead<Rental[]>;
  readonly workers: SharedRead<Worker[]>;
  readonly servedModels: SharedRead<ServedModel[]>;
  readonly inflight: SharedRead<InflightRequest[]>;
  /** Until when the API counts as down, so that a large stack doesn't wait out the retries for each GPU. */
  outageUntil = -Infinity;
  private readonly byId = new Map<string, SharedRead<Rental>>();

  constructor(
    readonly client: Client,
    /** Is shown each audit record that is read, before any message can quote it. */
    readonly onPlacement?: (placement: Placement) => void,
  ) {
    this.clock = client.clock;
    this.catalogue = new SharedRead(client, endpoints.catalogue);
    this.models = new SharedRead(client, endpoints.models);
    this.spend = new SharedRead(client, endpoints.spend);
    this.rentals = new SharedRead(client, endpoints.rentals);
    this.workers = new SharedRead(client, endpoints.workerList);
    this.servedModels = new SharedRead(client, endpoints.servedModels());
    this.inflight = new SharedRead(client, endpoints.inflight());
  }

  rental(id: string): SharedRead<Rental> {
    const read = this.byId.get(id) ?? new SharedRead(this.client, endpoints.rental(id));
    this.byId.set(id, read);
    return read;
  }
}
