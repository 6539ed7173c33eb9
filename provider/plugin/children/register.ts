import { Alias } from "@pulumi/pulumi/proto/alias_pb";
import { RegisterResourceRequest } from "@pulumi/pulumi/proto/resource_pb";
import { originOf, readBaseUrl } from "../../api/settings";
import { pick } from "../../base/collections";
import type { Declaration } from "../../component/declaration";
import type { Place } from "../../component/gate";
import { childUrn, dynamicUrnOf, type EntryKind, GPU_TYPE, pluginType } from "../../component/names";
import { entryOptions, optionsFor } from "../../component/options";
import { derive, type Properties, UNKNOWN, unwrapSecrets } from "../../component/values";
import type { Outcomes } from "../../engine/outcomes";
import { type messages, toStruct } from "../protocol";
import type { Monitor, Registered } from "../protocol/monitor";
import { schema } from "../schema";
import type { Declarations } from "./declarations";
import { type PluginOptions, registration } from "./options";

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
  outcomes: Outcomes;
}

/** An entry to register, with its place at the gate. */
export type Child = { name: string; inputs: Properties; place: Place };

/** Registers a GPU's two entries: the rental, and then the wait for it to serve, whose URN it gives. */
export async function registerGpu(parent: Parent, { name, inputs, place }: Child): Promise<Registered> {
  const adoptId = unwrapSecrets(inputs.adoptId);
  if (typeof adoptId === "string") place.adoptId = adoptId;
  const rented = await registerEntry(parent, "rental", {
    name,
    inputs: { ...inputs, models: inputs.models ?? [] },
    place,
  });

  if (rented.outcome === "exists") parent.outcomes.noteRental(rented.urn);
  else parent.outcomes.noteSkipped();

  const baseUrl = readBaseUrl(process.env);
  // A preview shows a new entry's inputs as its outputs, so these are known then.
  const { tierId = UNKNOWN, models = UNKNOWN } = rented.outputs;
  const waitInputs = { rentalId: rented.id ?? UNKNOWN, tierId, models, inferenceUrl: baseUrl };
  // After a failure under `--continue-on-error` the engine skips this, and so keeps the wait that it has.
  const wait = { name, inputs: waitInputs, place: parent.declarations.joinGate("wait", parent.request) };
  const { urn, outputs, outcome } = await registerEntry(parent, "wait", wait, rented.urn);

  const known = Object.fromEntries(OUTPUTS.map((name) => [name, name in outputs ? outputs[name] : UNKNOWN]));
  // A new address updates no entry.
  const inferenceUrl = derive(known.inferenceUrl, () => baseUrl);
  // An entry in state format 1 has its rental's id only as its own.
  const rentalId = outputs.rentalId ?? (outputs.status ? rented.id : UNKNOWN);
  const derived = {
    rentalId,
    inferenceUrl,
    apiOrigin: derive(inferenceUrl, originOf),
    rentalUrn: rented.urn,
  };
  return { urn, outcome, outputs: { ...known, ...derived } };
}

/** Registers an entry at its turn. A wait's inputs come from its rental, and any other's from the component. */
export async function registerEntry(
  parent: Parent,
  kind: EntryKind,
  { name, inputs, place }: Child,
  rentalUrn?: string,
): Promise<Registered> {
  const { declaration, monitor } = parent;
  const urn = childUrn(parent.urn, pluginType(kind), name);
  const options = optionsFor(kind, parent.options);
  const request = registration(pluginType(kind), name, parent.urn, options)
    .setCustom(true)
    .setProvider(parent.provider)
    .setObject(toStruct(inputs))
    // The component's aliases are inherited. By this one, a stack that is rewritten from Node.js keeps its GPUs.
    .setAliasesList([new Alias().setUrn(dynamicUrnOf(urn))]);
  // With the component among them, `--replace` or `state taint` of its URN gets a new GPU.
  if (kind === "rental")
    request.setReplaceWithList([parent.urn, ...(options.replaceWith ?? []).map(replaceable)]);
  for (const input of Object.keys(inputs).filter((input) => kind !== "wait" || input !== "inferenceUrl"))
    dependOn(request, input, rentalUrn ? [rentalUrn] : dependenciesOf(parent.request, input));
  const declared =
    kind === "wait"
      ? { ...pick(declaration, "stack", "isUpdate"), options: entryOptions(options) }
      : { ...declaration, options: entryOptions(parent.options) };
  return {
    ...(await parent.declarations.inTurn(place, urn, declared, () => monitor.register(request))),
    urn,
  };
}

/** Pulumi replaces a `RentedGpu`'s rental and not its component, so `replaceWith` must name the rental. */
function replaceable(urn: string): string {
  return urn.replace(`${GPU_TYPE}::`, () => `${GPU_TYPE}$${pluginType("rental")}::`);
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
