import { RegisterResourceRequest } from "@pulumi/pulumi/proto/resource_pb";
import type { EntryOptions } from "../../component/declaration";
import { GPU_TYPE, PLUGIN_RENTAL_TYPE } from "../../component/names";
import type { messages } from "../protocol";

// Most resource options do nothing on a component, so each goes to the entry on which it has its usual effect.

type Component = messages.ConstructRequest;
const { CustomTimeouts, ResourceHooksBinding } = RegisterResourceRequest;

/** The engine has applied inheritance and transforms to the component before it asks for it. */
export function entryOptions(component: Component): EntryOptions {
  return {
    createTimeout: component.getCustomtimeouts()?.getCreate() || undefined,
    deleteBeforeReplace: component.getDeletebeforereplace(),
    deletedWith: component.getDeletedwith() !== "",
    retainOnDelete: component.getRetainondelete(),
    replaceOnChanges: component.getReplaceonchangesList(),
    additionalSecretOutputs: component.getAdditionalsecretoutputsList(),
  };
}

export function applyComponentOptions(request: RegisterResourceRequest, component: Component): void {
  request.setAliasesList(component.getAliasesList()).setDependenciesList(component.getDependenciesList());
  if (component.hasProtect()) request.setProtect(Boolean(component.getProtect()));
}

/** The entry that owns the money takes the user's options, but for hooks that expect a GPU that serves. */
export function applyRentalOptions(request: RegisterResourceRequest, component: Component): void {
  request
    .setDependenciesList(component.getDependenciesList())
    .setProtect(Boolean(component.getProtect()))
    .setRetainondelete(Boolean(component.getRetainondelete()))
    .setDeletebeforereplace(Boolean(component.getDeletebeforereplace()))
    .setIgnorechangesList(component.getIgnorechangesList())
    .setReplaceWithList(component.getReplaceWithList().map(replaceable))
    .setReplacementTrigger(component.getReplacementTrigger());

  const timeouts = component.getCustomtimeouts();
  if (timeouts) request.setCustomtimeouts(CustomTimeouts.deserializeBinary(timeouts.serializeBinary()));
  const hooks = component.getResourceHooks();
  if (hooks)
    request.setHooks(ResourceHooksBinding.deserializeBinary(hooks.serializeBinary()).setAfterCreateList([]));
}

/** A component is never replaced, so to be replaced with a `RentedGpu` is to be replaced with its rental. */
function replaceable(urn: string): string {
  return urn.replace(`${GPU_TYPE}::`, () => `${GPU_TYPE}$${PLUGIN_RENTAL_TYPE}::`);
}

export function applyReadinessOptions(request: RegisterResourceRequest, component: Component): void {
  // Protection belongs to the rental. Inherited from the component, it would block replacing the wait.
  request.setProtect(false);
  const hooks = component.getResourceHooks();
  if (hooks) request.setHooks(new ResourceHooksBinding().setAfterCreateList(hooks.getAfterCreateList()));
}
