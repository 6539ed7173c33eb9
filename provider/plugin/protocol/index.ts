import type * as Grpc from "@grpc/grpc-js";
import * as messages from "@pulumi/pulumi/proto/provider_pb";
import type * as EmptyMessages from "google-protobuf/google/protobuf/empty_pb";
import type * as StructMessages from "google-protobuf/google/protobuf/struct_pb";
import { mapFields } from "../../base/collections";
import { type Properties, unwrapSecrets, withoutUndefined } from "../../component/values";
import { requireFromSdk } from "../../engine/connection";
import type { CheckResult } from "../../lifecycle/requests";

export * as messages from "@pulumi/pulumi/proto/provider_pb";

export const grpc = requireFromSdk("@grpc/grpc-js") as typeof Grpc;
export const { Empty } = requireFromSdk("google-protobuf/google/protobuf/empty_pb") as typeof EmptyMessages;
const structs = requireFromSdk("google-protobuf/google/protobuf/struct_pb") as typeof StructMessages;

export const fromStruct = (struct?: StructMessages.Struct): Properties => struct?.toJavaScript() ?? {};
/** With every secret in it unwrapped. */
export const plain = (struct?: StructMessages.Struct): Properties =>
  mapFields(fromStruct(struct), unwrapSecrets);
export const toValue = (value: unknown): StructMessages.Value => structs.Value.fromJavaScript(value as never);

export function toStruct(properties: object): StructMessages.Struct {
  return structs.Struct.fromJavaScript(withoutUndefined(properties) as never);
}

export function checkResponse({ inputs, failures }: CheckResult): messages.CheckResponse {
  const list = failures.map((each) =>
    new messages.CheckFailure().setProperty(each.property).setReason(each.reason),
  );
  return new messages.CheckResponse().setInputs(toStruct(inputs)).setFailuresList(list);
}
