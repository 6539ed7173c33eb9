import { Alias } from "@pulumi/pulumi/proto/alias_pb";
import { RegisterResourceRequest } from "@pulumi/pulumi/proto/resource_pb";
import { originOf, readBaseUrl } from "../../api/settings";
import type { Declaration } from "../../component/declaration";
import {
  childUrn,
  dynamicUrnOf,
  type EntryKind,
  GPU_TYPE,
  PLUGIN_READINESS_TYPE,
  PLUGIN_RENTAL_TYPE,
  PLUGIN_SIZE_TYPE,
} from "../../component/names";
import { type Properties, UNKNOWN, unwrapSecrets } from "../../component/values";
import type { Declarations } from "./declarations";
import { type Monitor, type Registered, registration } from "../protocol/monitor";
import { applyOptions, type PluginOptions } from "./options";
import type { Place } from "../../component/gate";
import { entryOptions, optionsFor } from "../../component/options";
import { type messages, toStruct } from "../protocol";
import { schema } from "../schema";
import { derive } from "../protocol/values";

const OUTPUTS = Object.keys(schema.resources[GPU_TYPE]?.properties ?? {});

/** A component that has been registered, and what its GPUs have in common. */
export interface Parent {
  urn: string;
  request: messages.ConstructRequest;
  options: PluginOptions;
  provider: string;
  monitor: Monitor;
  declarations: Declarations;
  declaration: Declaration;
}

export interface RegisteredGpu {
  /** Whatever uses the GPU's outputs depends on its wait. */
  waitUrn: string;
  outcome: Registered["outcome"];
  outputs: Properties;
}

/** Registers a GPU's two entries: the rental, and then the wait for it to serve. */
export async function registerGpu(
  parent: Parent,
  name: string,
  inputs: Properties,
  place: Place,
): Promise<RegisteredGpu> {
  const { request: component, monitor, options, declarations, declaration } = parent;

  const rental = childRequest(parent, "rental", name, { ...inputs, models: inputs.models ?? [] });
  // With the component among them, `--replace` or `state taint` of its URN gets a new GPU.
  rental.request.setReplaceWithList([parent.urn, ...(options.replaceWith ?? []).map(replaceable)]);
  for (const input of Object.keys(inputs)) dependOn(rental.request, input, dependenciesOf(component, input));
  const adoptId = unwrapSecrets(inputs.adoptId);
  if (typeof adoptId === "string") place.adoptId = adoptId;
  const rented = await declarations.inTurn(
    place,
    rental.urn,
    { ...declaration, options: entryOptions(options) },
    () => monitor.register(rental.request),
  );

  const baseUrl = readBaseUrl(process.env);
  // After a failure under `--continue-on-error` the engine skips this, and so keeps the wait that it has.
  const wait = childRequest(parent, "wait", name, {
    rentalId: rented.id ?? UNKNOWN,
    // A preview shows a new entry's inputs as its outputs, so these three are known then.
    tierId: rented.outputs.tierId ?? UNKNOWN,
    models: rented.outputs.models ?? UNKNOWN,
    inferenceUrl: baseUrl,
  });
  for (const input of ["rentalId", "tierId", "models"]) dependOn(wait.request, input, [rental.urn]);
  const { stack, isUpdate } = declaration;
  const { outputs, outcome } = await declarations.inTurn(
    declarations.joinGate("wait", component),
    wait.urn,
    { stack, isUpdate, options: entryOptions(optionsFor("wait", options)) },
    () => monitor.register(wait.request),
  );

  const known = Object.fromEntries(OUTPUTS.map((name) => [name, name in outputs ? outputs[name] : UNKNOWN]));
  // A new address updates no entry.
  const inferenceUrl = derive(known.inferenceUrl, () => baseUrl);
  return {
    waitUrn: wait.urn,
    outcome,
    outputs: {
      ...known,
      // An entry in state format 1 has its rental's id only as its own.
      rentalId: outputs.rentalId ?? (outputs.status ? rented.id : UNKNOWN),
      inferenceUrl,
      apiOrigin: derive(inferenceUrl, originOf),
      rentalUrn: rental.urn,
    },
  };
}

/** Registers the entry by which the provider sizes a scaled fleet. */
export function registerSize(
  parent: Parent,
  name: string,
  inputs: Properties,
  place: Place,
): Promise<Registered> {
  const { request: component, monitor, options, declarations, declaration } = parent;
  const { urn, request } = childRequest(parent, "size", name, inputs);
  for (const input of Object.keys(inputs)) dependOn(request, input, dependenciesOf(component, input));
  const declared = { ...declaration, options: entryOptions(options) };
  return declarations.inTurn(place, urn, declared, () => monitor.register(request));
}

function childRequest(
  parent: Parent,
  kind: EntryKind,
  name: string,
  inputs: Properties,
): { urn: string; request: RegisterResourceRequest } {
  const type = { rental: PLUGIN_RENTAL_TYPE, wait: PLUGIN_READINESS_TYPE, size: PLUGIN_SIZE_TYPE }[kind];
  const urn = childUrn(parent.urn, type, name);
  const request = applyOptions(registration(type, name, parent.urn), optionsFor(kind, parent.options))
    .setCustom(true)
    .setProvider(parent.provider)
    .setObject(toStruct(inputs))
    // The component's aliases are inherited. By this one, a stack that is rewritten from Node.js keeps its GPUs.
    .setAliasesList([new Alias().setUrn(dynamicUrnOf(urn))]);
  return { urn, request };
}

/** Pulumi replaces a `RentedGpu`'s rental and not its component, so `replaceWith` must name the rental. */
function replaceable(urn: string): string {
  return urn.replace(`${GPU_TYPE}::`, () => `${GPU_TYPE}$${PLUGIN_RENTAL_TYPE}::`);
}

/** A fleet's member may have its value of an input from `next`. */
function dependenciesOf(component: messages.ConstructRequest, input: string): string[] {
  const sources = input === "models" || input === "gpuModelId" ? [input, "next"] : [input];
  return sources.flatMap((source) => component.getInputdependenciesMap().get(source)?.getUrnsList() ?? []);
}

function dependOn(request: RegisterResourceRequest, input: string, urns: string[]): void {
  request
    .setDependenciesList([...new Set([...request.getDependenciesList(), ...urns])])
    .getPropertydependenciesMap()
    .set(input, new RegisterResourceRequest.PropertyDependencies().setUrnsList(urns));
}
