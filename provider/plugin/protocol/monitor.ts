import type * as Grpc from "@grpc/grpc-js";
import { ResourceMonitorClient } from "@pulumi/pulumi/proto/resource_grpc_pb";
import {
  RegisterResourceOutputsRequest,
  RegisterResourceRequest,
  type RegisterResourceResponse,
  Result,
} from "@pulumi/pulumi/proto/resource_pb";
import { PendraError } from "../../base/errors";
import type { Properties } from "../../component/values";
import { CHANNEL_OPTIONS, fromStruct, grpc, toStruct } from "./index";

export interface Registered {
  urn: string;
  /** Undefined while it isn't known: in a preview, or when the resource failed or was skipped. */
  id?: string;
  outputs: Properties;
}

export function registration(type: string, name: string, parent: string): RegisterResourceRequest {
  return new RegisterResourceRequest()
    .setType(type)
    .setName(name)
    .setParent(parent)
    .setObject(toStruct({}))
    .setAcceptsecrets(true)
    .setAliasspecs(true)
    .setSupportspartialvalues(true)
    .setSupportsresultreporting(true);
}

/** The engine's resource monitor, through which a component declares itself and its children. */
export class Monitor {
  private readonly client: ResourceMonitorClient;

  constructor(address: string) {
    this.client = new ResourceMonitorClient(address, grpc.credentials.createInsecure(), CHANNEL_OPTIONS);
  }

  async register(request: RegisterResourceRequest): Promise<Registered> {
    const response = await answer<RegisterResourceResponse>((done) =>
      this.client.registerResource(request, done),
    );
    const urn = response.getUrn();
    return response.getResult() === Result.SUCCESS
      ? { urn, id: response.getId() || undefined, outputs: fromStruct(response.getObject()) }
      : { urn, outputs: {} };
  }

  async registerOutputs(urn: string, outputs: Properties): Promise<void> {
    const request = new RegisterResourceOutputsRequest().setUrn(urn).setOutputs(toStruct(outputs));
    await answer((done) => this.client.registerResourceOutputs(request, done));
  }

  close(): void {
    this.client.close();
  }
}

/** Never settles once the engine is ending the run. It has reported the cause, and another error would bury that. */
function answer<T>(call: (done: (error: Grpc.ServiceError | null, response: T) => void) => void): Promise<T> {
  return new Promise((resolve, reject) =>
    call((error, response) => {
      if (!error) resolve(response);
      else if (![grpc.status.UNAVAILABLE, grpc.status.CANCELLED].includes(error.code))
        reject(new PendraError(error.details));
    }),
  );
}
