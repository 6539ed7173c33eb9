import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import type { Operations } from "../lifecycle/operations";
import type { ProviderProcess } from "../lifecycle/process";
import { checkConfig, diffConfig, type ProviderConfig, readConfig } from "./config";
import { Declarations } from "./children/declarations";
import { Empty, messages } from "./protocol";
import { schema, schemaText } from "./schema";

/**
 * The methods of Pulumi's ResourceProvider service. Pulumi also starts the plugin only to read its schema, so
 * the lifecycle, zod and undici are loaded when a method first needs them.
 */
export function providerMethods(provider: ProviderProcess): Record<string, (request: never) => unknown> {
  const declarations = new Declarations();
  let config: ProviderConfig = {};

  const forEntry = (method: keyof Operations) => async (request: never) =>
    (await import("./entry/methods")).answer(provider, method, request, declarations);

  return {
    getPluginInfo: () => new PluginInfo().setVersion(schema.version),
    getSchema: () => new messages.GetSchemaResponse().setSchema(schemaText),
    checkConfig,
    diffConfig,
    configure(request: messages.ConfigureRequest) {
      config = readConfig(request);
      provider.configKey = config.apiKey;
      return new messages.ConfigureResponse().setAcceptsecrets(true);
    },
    cancel() {
      provider.cancel();
      return new Empty();
    },
    construct: async (request: messages.ConstructRequest) =>
      (await import("./construct")).construct(request, config, declarations),
    invoke: async (request: messages.InvokeRequest) => (await import("./invoke")).invoke(request, config),
    check: forEntry("check"),
    diff: forEntry("diff"),
    create: forEntry("create"),
    read: forEntry("read"),
    update: forEntry("update"),
    delete: forEntry("delete"),
  };
}
