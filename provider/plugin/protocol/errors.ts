import type * as Grpc from "@grpc/grpc-js";
import type * as AnyMessages from "google-protobuf/google/protobuf/any_pb";
import type { PartialCreateError } from "../../lifecycle/operations";
import { grpc, messages, requireFromSdk, toStruct } from "./index";

/** The SDK ships no types for this message. */
interface StatusMessages {
  Status: new () => {
    setCode(code: number): void;
    setMessage(message: string): void;
    addDetails(details: AnyMessages.Any): void;
    serializeBinary(): Uint8Array;
  };
}

/** A PendraError's stack is its message alone, so only a bug shows a trace. */
export function statusOf(error: unknown): Partial<Grpc.StatusObject> {
  return {
    code: grpc.status.UNKNOWN,
    details: error instanceof Error ? error.stack : String(error),
    metadata:
      error instanceof Error && "entry" in error ? partialState(error as PartialCreateError) : undefined,
  };
}

/** Has the engine save the entry of a create that failed. The error's class isn't loaded until a run starts. */
function partialState({ message, entry }: PartialCreateError): Grpc.Metadata {
  const { Any } = requireFromSdk("google-protobuf/google/protobuf/any_pb") as typeof AnyMessages;
  const { Status } = requireFromSdk("./proto/status_pb") as StatusMessages;
  const failure = new messages.ErrorResourceInitFailed()
    .setId(entry.id)
    .setProperties(toStruct(entry.outputs))
    .setReasonsList([message]);
  const details = new Any();
  details.pack(failure.serializeBinary(), "pulumirpc.ErrorResourceInitFailed");

  const status = new Status();
  status.setCode(grpc.status.UNKNOWN);
  status.setMessage(message);
  status.addDetails(details);
  const metadata = new grpc.Metadata();
  metadata.add("grpc-status-details-bin", Buffer.from(status.serializeBinary()));
  return metadata;
}
