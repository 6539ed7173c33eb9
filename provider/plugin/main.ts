// The provider plugin's process. Pulumi starts it with the engine's address, and reads its port from the output.
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import { ProviderProcess } from "../lifecycle/process";
import { serve } from "./protocol/server";
import { providerMethods } from "./service";

// With `--logtostderr` or `--tracing`, the engine passes flags too.
const address = process.argv.slice(2).findLast((argument) => /^[^/]+:\d+$/.test(argument));
if (address) {
  void serve(ResourceProviderService, providerMethods(new ProviderProcess(address))).then((port) =>
    process.stdout.write(`${port}\n`),
  );
} else {
  console.error("This is Pendra's provider plugin, which Pulumi starts by itself. See docs/languages.md.");
  process.exitCode = 1;
}
