import type * as EmptyMessages from "google-protobuf/google/protobuf/empty_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { PendraError } from "../base/errors";
import { parseUrn, PLUGIN_RENTAL_TYPE } from "../component/names";
import type { Engine } from "../engine/connection";
import type { Shutdown } from "../engine/shutdown";
import { checkConfig, diffConfig, type ProviderConfig, readConfig } from "./config";
import { Declarations } from "./children/declarations";
import type { EntryMethods } from "./entry/methods";
import { messages, requireFromSdk } from "./protocol";
import { schema, schemaText } from "./schema";

const { Empty } = requireFromSdk("google-protobuf/google/protobuf/empty_pb") as typeof EmptyMessages;

/**
 * The methods of Pulumi's ResourceProvider service. Pulumi also starts the plugin only to read its schema, so
 * the lifecycle, zod and undici are loaded when a method first needs them.
 */
export function providerMethods(
  engine: Engine,
  shutdown: Shutdown,
): Record<string, (request: never) => unknown> {
  const declarations = new Declarations();
  let config: ProviderConfig = {};
  let entries: Promise<EntryMethods> | undefined;

  const onEntries = <T>(call: (entries: EntryMethods) => Promise<T>, rents: boolean = false): Promise<T> =>
    shutdown.during(
      async () => {
        entries ??= import("./entry/methods").then(
          ({ EntryMethods }) => new EntryMethods(engine, shutdown.signal, config, declarations),
        );
        return call(await entries).finally(() => engine.flush());
      },
      { rents },
    );

  return {
    getPluginInfo: () => new PluginInfo().setVersion(schema.version),
    getSchema: () => new messages.GetSchemaResponse().setSchema(schemaText),
    checkConfig,
    diffConfig,
    configure(request: messages.ConfigureRequest) {
      config = readConfig(request);
      return new messages.ConfigureResponse().setAcceptsecrets(true);
    },
    cancel() {
      shutdown.abort(new PendraError("The command was cancelled."));
      return new Empty();
    },
    construct: async (request: messages.ConstructRequest) =>
      (await import("./construct")).construct(request, config, declarations),
    invoke: async (request: messages.InvokeRequest) => (await import("./invoke")).invoke(request, config),
    check: (request: messages.CheckRequest) => onEntries((entries) => entries.check(request)),
    diff: (request: messages.DiffRequest) => onEntries((entries) => entries.diff(request)),
    create: (request: messages.CreateRequest) =>
      onEntries((entries) => entries.create(request), parseUrn(request.getUrn()).type === PLUGIN_RENTAL_TYPE),
    read: (request: messages.ReadRequest) => onEntries((entries) => entries.read(request)),
    update: (request: messages.UpdateRequest) => onEntries((entries) => entries.update(request)),
    delete: (request: messages.DeleteRequest) =>
      onEntries((entries) => entries.delete(request)).then(() => new Empty()),
  };
}
