import { KEY, KEY_IN_PLAIN_TEXT } from "../api/settings";
import { Activity } from "../base/async";
import { systemClock } from "../base/clock";
import { PendraError } from "../base/errors";
import type { Declaration } from "../component/declaration";
import { requireSize } from "../component/fleet";
import { FLEET_TYPE, GPU_TYPE } from "../component/names";
import { optionsFor } from "../component/options";
import { withSecrets } from "../component/values";
import type { Engine } from "../engine/connection";
import type { Outcomes } from "../engine/outcomes";
import type { Declarations } from "./children/declarations";
import { readOptions, registration } from "./children/options";
import { type Child, registerEntry, registerGpu } from "./children/register";
import { addTransform } from "./children/transform";
import type { ProviderConfig } from "./config";
import { fleetOutputs, planMembers } from "./fleet";
import { fromStruct, messages, toStruct } from "./protocol";
import { Monitor } from "./protocol/monitor";

interface Plugin {
  config: ProviderConfig;
  declarations: Declarations;
  engine: Engine;
  outcomes: Outcomes;
}

const constructing = new Activity();
let transformAdded: Promise<void> | undefined;

/** Declares a `RentedGpu` or a `GpuFleet`, and answers when each of its GPUs serves. */
export async function construct(request: messages.ConstructRequest, plugin: Plugin): Promise<object> {
  const response = await constructing.during(() => declare(request, plugin));
  if (response) return response;
  // Under `--continue-on-error`, only an error keeps dependants from running with null outputs. It also ends the
  // run, so the other GPUs go first.
  await constructing.untilQuiet(systemClock);
  throw new PendraError(
    "It isn't ready because of the error above, so what depends on it is left as it was.",
  );
}

/** Undefined if a GPU has failed, or was skipped because something that it depends on has. */
async function declare(request: messages.ConstructRequest, plugin: Plugin): Promise<object | undefined> {
  const { config, declarations, engine, outcomes } = plugin;
  const [type, name, inputs] = [request.getType(), request.getName(), fromStruct(request.getInputs())];
  if (type !== GPU_TYPE && type !== FLEET_TYPE) throw new PendraError(`Pendra has no resource ${type}.`);
  const options = readOptions(request);
  const plan = type === FLEET_TYPE ? planMembers(name, inputs, options) : undefined;
  const lineUp = (size: number): Child[] =>
    (plan?.membersAt(size) ?? [{ name, inputs }]).map((gpu) => ({
      ...gpu,
      place: declarations.joinGate("rental", request),
    }));
  const sizePlace = plan?.membership.isScaled ? declarations.joinGate("size", request) : undefined;
  let lined = lineUp(plan?.count ?? 0);

  const monitor = new Monitor(request.getMonitorendpoint());
  // A hook runs around each GPU's own steps, so the component must not run it too.
  const own = optionsFor("component", { ...options, hooks: undefined });
  const { urn, outcome } = await monitor.register(registration(type, name, request.getParent(), own));
  if (outcome === "failed") return undefined;
  await (transformAdded ??= addTransform(monitor, declarations, engine));

  const declaration: Declaration = {
    stack: [request.getOrganization(), request.getProject(), request.getStack()].join("/"),
    isUpdate: !request.getDryrun(),
    fleet: plan && { ...plan.membership, urn, size: lined.length },
    refusal: refusalOf(request, declarations),
  };
  // The entries must come back to this process, which has their declarations.
  const provider = config.reference ?? request.getProvidersMap().get("pendra") ?? "";
  const parent = { urn, request, options, provider, monitor, declarations, declaration, outcomes };
  if (plan && sizePlace && declaration.fleet) {
    const sized = await registerEntry(parent, "size", { name, inputs: plan.sizeInputs, place: sizePlace });
    if (sized.outcome === "failed") return undefined;
    lined = lineUp(requireSize(name, sized.outputs.size));
    declaration.fleet = { ...declaration.fleet, size: lined.length };
  }
  const gpus = await Promise.all(lined.map((gpu) => registerGpu(parent, gpu)));
  if (gpus.some(({ outcome }) => outcome === "failed")) return undefined;
  if (declaration.isUpdate && gpus.some(({ outcome }) => outcome === "absent"))
    declarations.incomplete.add(urn);

  const members = gpus.map(({ outputs }) => outputs);
  // The engine applies `additionalSecretOutputs` to no component.
  const outputs = withSecrets(
    plan ? fleetOutputs(members) : { ...members[0] },
    options.additionalSecretOutputs ?? [],
  );
  await monitor.finish(urn, outputs);

  // Whatever uses the outputs depends on the waits.
  const response = new messages.ConstructResponse().setUrn(urn).setState(toStruct(outputs));
  const waits = new messages.ConstructResponse.PropertyDependencies().setUrnsList(gpus.map(({ urn }) => urn));
  for (const output of Object.keys(outputs)) response.getStatedependenciesMap().set(output, waits);
  return response;
}

function refusalOf(request: messages.ConstructRequest, { incomplete }: Declarations): string | undefined {
  if (request.getConfigMap().get(KEY)?.trim() && !request.getConfigsecretkeysList().includes(KEY))
    return KEY_IN_PLAIN_TEXT;
  // Its inputs may hold nulls, such as for a price cap, in place of that GPU's outputs.
  return request.getDependenciesList().some((urn) => incomplete.has(urn))
    ? "This depends on a GPU that this command doesn't create. Leave this out too, or include that GPU."
    : undefined;
}
