import type * as Grpc from "@grpc/grpc-js";
import type { Callback } from "@pulumi/pulumi/proto/callback_pb";
import { ResourceMonitorClient } from "@pulumi/pulumi/proto/resource_grpc_pb";
import * as resources from "@pulumi/pulumi/proto/resource_pb";
import { PendraError } from "../../base/errors";
import type { Properties } from "../../component/values";
import { CHANNEL_OPTIONS } from "../../engine/connection";
import { fromStruct, grpc, toStruct } from "./index";

export interface Registered {
  urn: string;
  /** Undefined while it isn't known: in a preview, or when the resource failed or was skipped. */
  id?: string;
  outputs: Properties;
  /** It is `absent` if it is yet to be created. One that was skipped is that too, or on older engines has `failed`. */
  outcome: "exists" | "absent" | "failed";
}

/** The engine's resource monitor, through which a component declares itself and its children. */
export class Monitor {
  private readonly client = new ResourceMonitorClient(
    this.address,
    grpc.credentials.createInsecure(),
    CHANNEL_OPTIONS,
  );

  constructor(private readonly address: string) {}

  async register(request: resources.RegisterResourceRequest): Promise<Registered> {
    const reply = await answer<resources.RegisterResourceResponse>((done) =>
      this.client.registerResource(request, done),
    );
    // Older SDKs have no such field.
    const [urn, id] = [reply.getUrn(), (!reply.getUnknown?.() && reply.getId()) || undefined];
    if (reply.getResult() !== resources.Result.SUCCESS) return { urn, outputs: {}, outcome: "failed" };
    return { urn, id, outputs: fromStruct(reply.getObject()), outcome: id ? "exists" : "absent" };
  }

  async registerTransform(callback: Callback): Promise<void> {
    await answer((done) => this.client.registerStackTransform(callback, done));
  }

  /** Gives the component's outputs, which is the last thing that it has to say. */
  async finish(urn: string, outputs: Properties): Promise<void> {
    const request = new resources.RegisterResourceOutputsRequest().setUrn(urn).setOutputs(toStruct(outputs));
    await answer((done) => this.client.registerResourceOutputs(request, done));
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
