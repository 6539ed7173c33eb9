// The provider plugin's process. Pulumi starts it with the engine's address, and reads its port from the output.
import type * as Grpc from "@grpc/grpc-js";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import { ProviderProcess } from "../lifecycle/process";
import { statusOf } from "./protocol/errors";
import { CHANNEL_OPTIONS, grpc } from "./protocol";
import { providerMethods } from "./service";

function serve(engineAddress: string): void {
  const handlers = Object.entries(providerMethods(new ProviderProcess(engineAddress))).map(
    ([name, method]) => {
      const handler: Grpc.handleUnaryCall<unknown, unknown> = ({ request }, reply) => {
        Promise.resolve(request as never)
          .then(method)
          .then(
            (response) => reply(null, response),
            (error: unknown) => reply(statusOf(error)),
          );
      };
      return [name, handler] as const;
    },
  );

  const server = new grpc.Server(CHANNEL_OPTIONS);
  server.addService(ResourceProviderService, Object.fromEntries(handlers));
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
    if (error) throw error;
    process.stdout.write(`${port}\n`);
  });
}

// With `--logtostderr` or `--tracing`, the engine passes flags too.
const address = process.argv.slice(2).findLast((argument) => /^[^/]+:\d+$/.test(argument));
if (address) {
  serve(address);
} else {
  console.error("This is Pendra's provider plugin, which Pulumi starts by itself. See docs/languages.md.");
  process.exitCode = 1;
}
