import type { Alias } from "@pulumi/pulumi/proto/alias_pb";
import { RegisterResourceRequest } from "@pulumi/pulumi/proto/resource_pb";
import type { ResourceOptions } from "../../component/options";
import { type messages, toStruct, toValue } from "../protocol";

// Translates resource options between the protocol's messages and the names that component/options.ts uses.

const { CustomTimeouts, ResourceHooksBinding } = RegisterResourceRequest;

export interface PluginOptions extends ResourceOptions {
  aliases?: Alias[];
  dependsOn?: string[];
  ignoreChanges?: string[];
  replaceWith?: string[];
  /** `others` is the whole binding as the engine sent it. Its `afterCreate` is ignored. */
  hooks?: { afterCreate?: string[]; others?: Uint8Array };
}

/** The engine has applied inheritance and transforms to the component before it asks for it. */
export function readOptions(component: messages.ConstructRequest): PluginOptions {
  const hooks = component.getResourceHooks();
  return {
    aliases: component.getAliasesList(),
    dependsOn: component.getDependenciesList(),
    protect: component.hasProtect() ? component.getProtect() : undefined,
    additionalSecretOutputs: component.getAdditionalsecretoutputsList(),
    customTimeouts: component.getCustomtimeouts()?.toObject(),
    deleteBeforeReplace: component.getDeletebeforereplace(),
    deletedWith: component.getDeletedwith(),
    ignoreChanges: component.getIgnorechangesList(),
    replacementTrigger: component.getReplacementTrigger()?.toJavaScript(),
    replaceOnChanges: component.getReplaceonchangesList(),
    replaceWith: component.getReplaceWithList(),
    retainOnDelete: component.getRetainondelete(),
    hooks: hooks && { afterCreate: hooks.getAfterCreateList(), others: hooks.serializeBinary() },
  };
}

/** Leaves out `replaceOnChanges`, which the lifecycle applies, since only it knows what counts as a change. */
export function registration(
  type: string,
  name: string,
  parent: string,
  options: PluginOptions,
): RegisterResourceRequest {
  const request = new RegisterResourceRequest().setType(type).setName(name).setParent(parent);
  const { protect, retainOnDelete, customTimeouts, replacementTrigger, hooks } = options;
  if (protect !== undefined) request.setProtect(protect);
  if (retainOnDelete !== undefined) request.setRetainondelete(retainOnDelete);
  if (customTimeouts?.create)
    request.setCustomtimeouts(new CustomTimeouts().setCreate(customTimeouts.create));
  if (replacementTrigger !== undefined) request.setReplacementTrigger(toValue(replacementTrigger));
  const others = ResourceHooksBinding.deserializeBinary(hooks?.others ?? new Uint8Array());
  return request
    .setObject(toStruct({}))
    .setAcceptsecrets(true)
    .setAliasspecs(true)
    .setSupportspartialvalues(true)
    .setSupportsresultreporting(true)
    .setAliasesList(options.aliases ?? [])
    .setDependenciesList(options.dependsOn ?? [])
    .setAdditionalsecretoutputsList(options.additionalSecretOutputs ?? [])
    .setDeletebeforereplace(Boolean(options.deleteBeforeReplace))
    .setIgnorechangesList(options.ignoreChanges ?? [])
    .setReplaceWithList(options.replaceWith ?? [])
    .setHooks(others.setAfterCreateList(hooks?.afterCreate ?? []));
}
