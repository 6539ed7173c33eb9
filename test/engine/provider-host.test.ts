import { promisify } from "node:util";
import * as grpc from "@grpc/grpc-js";
import { EngineService } from "@pulumi/pulumi/proto/engine_grpc_pb";
import { ResourceProviderClient } from "@pulumi/pulumi/proto/provider_grpc_pb";
import {
  CheckRequest,
  ConfigureRequest,
  CreateRequest,
  DeleteRequest,
} from "@pulumi/pulumi/proto/provider_pb";
import { Struct } from "google-protobuf/google/protobuf/struct_pb";
import { expect, onTestFinished, test } from "vitest";
import { forwarder } from "../../provider/dynamic/host/forwarder";
import { DELETE, L4, POST } from "../support/pendra";
import { newStack, until, urnOf } from "../support/stack";

// The engine that `npm test` may have is too old to pass config to a provider, so this plays a newer one to the SDK's real host.
test("the key in stack config rents, and once it is revoked the environment's stops the rental", async () => {
  const { stack, simulator } = await newStack({ keys: { pdr_sk_environment: {}, pdr_sk_config: {} } });
  const engine = new grpc.Server();
  // It has no methods, so every attempt to log fails, and that must fail nothing else.
  engine.addService(EngineService, {});
  const enginePort = await promisify(engine.bindAsync.bind(engine))(
    "127.0.0.1:0",
    grpc.ServerCredentials.createInsecure(),
  );
  onTestFinished(() => engine.forceShutdown());

  const host = stack.start(process.execPath, [
    "node_modules/@pulumi/pulumi/cmd/dynamic-provider",
    `127.0.0.1:${enginePort}`,
  ]);
  await until(() => host.output.includes("\n"));
  const client = new ResourceProviderClient(
    `127.0.0.1:${host.output.trim()}`,
    grpc.credentials.createInsecure(),
  );
  onTestFinished(() => client.close());
  const call = (method, request) => promisify(client[method].bind(client))(request);

  await call(
    "configure",
    new ConfigureRequest().setArgs(Struct.fromJavaScript({ "pendra:apiKey": "pdr_sk_config\n" })),
  );
  const news = { ...L4, __pendra: { urn: urnOf("gpu"), isUpdate: true }, __provider: forwarder("rental") };
  const checked = await call(
    "check",
    new CheckRequest().setOlds(new Struct()).setNews(Struct.fromJavaScript(news)),
  );
  const created = await call("create", new CreateRequest().setProperties(checked.getInputs()));
  expect(simulator.received(POST)).toMatchObject([{ key: "pdr_sk_config", status: 202 }]);
  expect(JSON.stringify(created.getProperties().toJavaScript())).not.toContain("pdr_sk_");

  delete simulator.keys.pdr_sk_config;
  await call("delete", new DeleteRequest().setId(created.getId()).setProperties(created.getProperties()));
  expect(simulator.received(DELETE).at(-1)).toMatchObject({ key: "pdr_sk_environment", status: 200 });
  expect(simulator.billing()).toEqual([]);
});
