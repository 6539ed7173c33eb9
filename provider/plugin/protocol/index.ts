import { createRequire } from "node:module";
import type * as Grpc from "@grpc/grpc-js";
import type * as EmptyMessages from "google-protobuf/google/protobuf/empty_pb";
import type * as StructMessages from "google-protobuf/google/protobuf/struct_pb";
import type { Properties } from "../../component/values";

export * as messages from "@pulumi/pulumi/proto/provider_pb";

/** Loads the SDK's own copy of a library, which is the only one that its generated code works with. */
export const requireFromSdk = createRequire(require.resolve("@pulumi/pulumi"));

export const grpc = requireFromSdk("@grpc/grpc-js") as typeof Grpc;
export const { Empty } = requireFromSdk("google-protobuf/google/protobuf/empty_pb") as typeof EmptyMessages;
const { Struct, Value } = requireFromSdk(
  "google-protobuf/google/protobuf/struct_pb",
) as typeof StructMessages;

/** The engine is on loopback, and its messages can be as large as the SDK allows. */
export const CHANNEL_OPTIONS = {
  "grpc.enable_http_proxy": 0,
  "grpc.max_receive_message_length": 400 * 2 ** 20,
};

export function fromStruct(struct: StructMessages.Struct | undefined): Properties {
  return struct?.toJavaScript() ?? {};
}

export function toValue(value: unknown): StructMessages.Value {
  return Value.fromJavaScript(value as StructMessages.JavaScriptValue);
}

export function toStruct(properties: object): StructMessages.Struct {
  // A Struct can't carry undefined, at any depth.
  return Struct.fromJavaScript(
    JSON.parse(JSON.stringify(properties)) as Record<string, StructMessages.JavaScriptValue>,
  );
}
