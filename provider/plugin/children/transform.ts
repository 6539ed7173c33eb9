// Construct is shown only a component's own options. A stack transform is shown those of every later resource,
// after the program's own transforms, so the plugin adds one. It notes the options that a GPU's entries end up
// with. And it keeps a resource from being updated with null when `--target` or `--exclude` has kept its GPU from
// being created. The engine misses that, since in YAML and `dependsOn` the resource depends only on the component.
import { CallbacksService } from "@pulumi/pulumi/proto/callback_grpc_pb";
import * as callbacks from "@pulumi/pulumi/proto/callback_pb";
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
  const invoke = (call: callbacks.CallbackInvokeRequest): callbacks.CallbackInvokeResponse => {
    const response = transform(
      TransformRequest.deserializeBinary(call.getRequest_asU8()),
      declarations,
      engine,
    );
    return new callbacks.CallbackInvokeResponse().setResponse(response.serializeBinary());
  };
  const port = await serve(CallbacksService, { invoke });
  await monitor.registerTransform(new callbacks.Callback().setTarget(`127.0.0.1:${port}`));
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
    protect: options.getProtect(),
    replacementTrigger: options.getReplacementTrigger()?.toJavaScript(),
    retainOnDelete: options.getRetainOnDelete(),
  });
  if (!options.getDependsOnList().some((urn) => declarations.incomplete.has(urn)))
    return new TransformResponse();
  const warning = `${name} depends on a GPU that this command doesn't create, so its inputs aren't updated.`;
  engine.log("warn", "", warning);
  // An error would also fail a command that leaves this resource out, and a transform isn't told whether it does.
  options.addIgnoreChanges("*");
  return new TransformResponse().setOptions(options);
}
