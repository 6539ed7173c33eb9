import type * as Grpc from "@grpc/grpc-js";
import type * as AnyMessages from "google-protobuf/google/protobuf/any_pb";
import { PendraError } from "../../base/errors";
import type { EntryResult } from "../../lifecycle/requests";
import { grpc, messages, requireFromSdk, toStruct } from "./index";

/** A create that failed, and whose entry the engine must save all the same. */
export class InitFailedError extends PendraError {
  constructor(
    message: string,
    readonly entry: EntryResult,
  ) {
    super(message);
  }
}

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
    metadata: error instanceof InitFailedError ? partialState(error) : undefined,
  };
}

function partialState({ message, entry }: InitFailedError): Grpc.Metadata {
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
