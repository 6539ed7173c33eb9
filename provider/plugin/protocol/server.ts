import { promisify } from "node:util";
import type * as Grpc from "@grpc/grpc-js";
import { mapFields } from "../../base/collections";
import { CHANNEL_OPTIONS, requireFromSdk } from "../../engine/connection";
import { PartialCreateError } from "../../lifecycle/requests";
import { grpc, messages, toStruct } from "./index";

export type Methods = Record<string, (request: never) => unknown>;

/** Serves a gRPC service on loopback, and returns its port. */
export function serve(service: Grpc.ServiceDefinition, methods: Methods): Promise<number> {
  const handlerOf =
    (method: Methods[string]): Grpc.handleUnaryCall<unknown, unknown> =>
    (call, reply) => {
      const respond = async (): Promise<void> => reply(null, await method(call.request as never));
      respond().catch((error: unknown) => reply(statusOf(error)));
    };
  const server = new grpc.Server(CHANNEL_OPTIONS);
  server.addService(service, mapFields(methods, handlerOf));
  return promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
}

/** The SDK ships no types for this message. */
interface Status {
  setCode(code: number): Status;
  setMessage(message: string): Status;
  addDetails(): { pack(bytes: Uint8Array, type: string): void };
  serializeBinary(): Uint8Array;
}

/** A PendraError's stack is its message alone, so only a bug shows a trace. */
function statusOf(error: unknown): Partial<Grpc.StatusObject> {
  const metadata = error instanceof PartialCreateError ? partialState(error) : undefined;
  return {
    code: grpc.status.UNKNOWN,
    details: error instanceof Error ? error.stack : String(error),
    metadata,
  };
}

/** Has the engine save the entry of a create that failed. */
function partialState({ message, entry }: PartialCreateError): Grpc.Metadata {
  const { Status } = requireFromSdk("./proto/status_pb") as { Status: new () => Status };
  const failure = new messages.ErrorResourceInitFailed()
    .setId(entry.id)
    .setProperties(toStruct(entry.outputs))
    .setReasonsList([message]);
  const status = new Status().setCode(grpc.status.UNKNOWN).setMessage(message);
  status.addDetails().pack(failure.serializeBinary(), "pulumirpc.ErrorResourceInitFailed");
  const metadata = new grpc.Metadata();
  metadata.add("grpc-status-details-bin", Buffer.from(status.serializeBinary()));
  return metadata;
}
