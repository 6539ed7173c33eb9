import type { dynamic } from "@pulumi/pulumi";
import { attempt, orThrow, PendraError } from "../../base/errors";
import { DYNAMIC_PREFIX, kindOf } from "../../component/names";
import type { Properties } from "../../component/values";
import { ProviderProcess } from "../../lifecycle/process";
import { type ChangeRequest, METHODS, type Operations, PartialCreateError } from "../../lifecycle/requests";
import { engineAddress, sdkProblem } from "../internals";
import { checkedEntries, readDeclaration } from "./channel";

let providerProcess: ProviderProcess | undefined;

/** Pulumi's methods for a dynamic provider, in terms of ours. */
const methodsOf = (operations: Operations): Required<Pick<dynamic.ResourceProvider, keyof Operations>> => ({
  async check(olds: Properties, given: Properties) {
    const { __pendra, ...news } = given;
    const { urn = urnOf(given), ...declared } = readDeclaration(__pendra);
    if (declared.isUpdate) checkedEntries(engineAddress()).add(urn);
    const declaration = { ...declared, refusal: declared.refusal ?? sdkProblem() };
    const { inputs, failures } = await operations.check({ urn, olds, news, declaration });
    // The rest of the declaration stays out of the state, where it would make saved plans differ.
    return { inputs: { ...inputs, __pendra: { urn } }, failures };
  },
  diff: (id, olds: Properties, news: Properties) => operations.diff(change(id, olds, news)),
  async create(inputs: Properties) {
    try {
      const { id, outputs } = await operations.create({ urn: urnOf(inputs), inputs });
      return { id, outs: outputs };
    } catch (error) {
      if (!(error instanceof PartialCreateError)) throw error;
      const properties = { ...error.entry.outputs, __provider: inputs.__provider };
      throw Object.assign(error, { id: error.entry.id, properties, reasons: [error.message] });
    }
  },
  async read(id, outputs: Properties) {
    const entry = await operations.read({ id, outputs });
    return { id: entry?.id ?? "", props: entry?.outputs };
  },
  update: async (id, olds, news) => ({ outs: (await operations.update(change(id, olds, news))).outputs }),
  delete: (id, outputs: Properties) => operations.delete({ id, outputs }),
});

/** A refresh, or `ignoreChanges: ["*"]`, passes the stored inputs, and state format 1 had the URN under another name. */
function urnOf({ __pendra, pendra }: Properties): string {
  const { urn, resourceUrn } = (__pendra ?? pendra ?? {}) as { urn?: string; resourceUrn?: string };
  return urn ?? resourceUrn ?? "";
}

function change(id: string, outputs: Properties, inputs: Properties): ChangeRequest {
  return { urn: urnOf(inputs), id, outputs, inputs };
}

/**
 * What the forwarders in a stack's state call: this one in state format 1, and `provider` in format 2. Their names
 * and arguments are therefore part of the state format. Programs have no use for them.
 */
export async function handle(
  name: string,
  method: keyof Operations,
  args: unknown[],
  config?: dynamic.Config,
): Promise<unknown> {
  providerProcess ??= new ProviderProcess(engineAddress());
  providerProcess.configKey ??= config?.get("pendra:apiKey");
  const call = async (of: Operations): Promise<unknown> =>
    Reflect.apply(methodsOf(of)[method], undefined, args);
  const result = await attempt(providerProcess.answer(kindOf(DYNAMIC_PREFIX + name)!, method, call));
  // Pulumi's host prints `${error}: ${error.stack}`, which would say it all twice.
  if (result instanceof PendraError) result.toString = () => "pendra";
  return orThrow(result);
}

export function provider(name: string): dynamic.ResourceProvider {
  let config: dynamic.Config | undefined;
  const methods = METHODS.map((method) => [
    method,
    (...args: unknown[]) => handle(name, method, args, config),
  ]);
  // Concurrent calls don't wait for an asynchronous `configure`.
  const configure = (request: dynamic.ConfigureRequest): void => void (config = request.config);
  return { ...Object.fromEntries(methods), configure } as dynamic.ResourceProvider;
}
