import { setTimeout as sleep } from "node:timers/promises";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import type { ProviderProcess } from "../lifecycle/process";
import { METHODS, type Operations } from "../lifecycle/requests";
import { Declarations } from "./children/declarations";
import { checkConfig, diffConfig, type ProviderConfig, readConfig } from "./config";
import { Empty, messages, plain, toStruct } from "./protocol";
import type { Methods } from "./protocol/server";
import { schema, schemaText } from "./schema";

/** For the engine to read some replies, since it hangs up as soon as it has the one to Cancel. */
const DELIVERY_MS = 100;

/**
 * The methods of Pulumi's ResourceProvider service. Pulumi also starts the plugin only to read its schema, so
 * the lifecycle, zod and undici are loaded when a method first needs them.
 */
export function providerMethods(provider: ProviderProcess): Methods {
  const declarations = new Declarations();
  const openConstructs = new Set<(response: object) => void>();
  let config: ProviderConfig = {};

  const forEntry = (method: keyof Operations) => async (request: never) =>
    (await import("./entries")).answer(provider, declarations, method, request);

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
    async cancel() {
      provider.cancel();
      // The engine takes no more resources. It would report each open call as an error of its own, after the cause.
      for (const reply of openConstructs) reply(new messages.ConstructResponse());
      if (openConstructs.size > 0) await sleep(DELIVERY_MS);
      return new Empty();
    },
    async construct(request: messages.ConstructRequest) {
      const { construct } = await import("./construct");
      return new Promise((reply, fail) => {
        openConstructs.add(reply);
        void construct(request, {
          config,
          declarations,
          engine: provider.engine,
          outcomes: provider.outcomes,
        })
          .then(reply, fail)
          .finally(() => openConstructs.delete(reply));
      });
    },
    /** Runs a data source. Pulumi's functions return objects, so the answer is under `result`. */
    async invoke(request: messages.InvokeRequest) {
      const { runQuery, clientFor } = await import("../queries");
      const result = await runQuery(request.getTok(), plain(request.getArgs()), () =>
        clientFor(config.apiKey),
      );
      return new messages.InvokeResponse().setReturn(toStruct({ result }));
    },
    ...Object.fromEntries(METHODS.map((method) => [method, forEntry(method)])),
  };
}
