// Construct is shown only a component's own options. A stack transform is shown those of every later resource,
// after the program's own transforms, so the plugin adds one. It notes the options that a GPU's entries end up
// with. And since YAML and `dependsOn` make a resource depend on the component alone, it ties that resource to any
// wait that `--target` has kept from being created, so that the engine refuses it as it does in Node.js.
import { CallbacksService } from "@pulumi/pulumi/proto/callback_grpc_pb";
import {
  Callback,
  type CallbackInvokeRequest,
  CallbackInvokeResponse,
} from "@pulumi/pulumi/proto/callback_pb";
import { TransformRequest, TransformResponse } from "@pulumi/pulumi/proto/resource_pb";
import { childUrn } from "../../component/names";
import type { Engine } from "../../engine/connection";
import type { Monitor } from "../protocol/monitor";
import { serve } from "../protocol/server";
import type { Declarations } from "./declarations";

export async function addTransform(
  monitor: Monitor,
  declarations: Declarations,
  engine: Engine,
): Promise<void> {
  const invoke = (call: CallbackInvokeRequest): CallbackInvokeResponse => {
    const response = transform(
      TransformRequest.deserializeBinary(call.getRequest_asU8()),
      declarations,
      engine,
    );
    return new CallbackInvokeResponse().setResponse(response.serializeBinary());
  };
  const port = await serve(CallbacksService, { invoke });
  await monitor.registerTransform(new Callback().setTarget(`127.0.0.1:${port}`));
}

/** What the response leaves out, the engine keeps as it is. */
function transform(
  resource: TransformRequest,
  declarations: Declarations,
  engine: Engine,
): TransformResponse {
  const [name, options] = [resource.getName(), resource.getOptions()];
  if (!options) return new TransformResponse();
  declarations.noteOptions(childUrn(resource.getParent(), resource.getType(), name), {
    additionalSecretOutputs: options.getAdditionalSecretOutputsList(),
    customTimeouts: options.getCustomTimeouts()?.toObject(),
    deleteBeforeReplace: options.getDeleteBeforeReplace(),
    deletedWith: options.getDeletedWith(),
    replacementTrigger: options.getReplacementTrigger()?.toJavaScript(),
    retainOnDelete: options.getRetainOnDelete(),
  });
  const missing = options.getDependsOnList().flatMap((urn) => declarations.uncreatedWaits.get(urn) ?? []);
  if (missing.length === 0) return new TransformResponse();
  // The engine ignores what a stack transform adds to `dependsOn`, and counts `replaceWith` as a dependency.
  for (const wait of missing) options.addReplaceWith(wait);
  // Under `--exclude` the engine refuses nothing, and would update the resource with null in place of an output.
  options.addIgnoreChanges("*");
  engine.log(
    "warn",
    "",
    `${name} can't be updated, since it depends on a GPU that this command doesn't create.`,
  );
  return new TransformResponse().setOptions(options);
}
