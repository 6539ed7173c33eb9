// The least that an engine needs to run a Node.js program, for one that came without a language host.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import type * as Grpc from "@grpc/grpc-js";
import type * as Services from "@pulumi/pulumi/proto/language_grpc_pb";
import type * as Messages from "@pulumi/pulumi/proto/language_pb";
import type * as Plugins from "@pulumi/pulumi/proto/plugin_pb";
import "./answer-probe";

const project = createRequire(`${process.cwd()}/`);
const grpc = createRequire(project.resolve("@pulumi/pulumi"))("@grpc/grpc-js") as typeof Grpc;
const { LanguageRuntimeService } = project("@pulumi/pulumi/proto/language_grpc_pb") as typeof Services;
const { GetRequiredPluginsResponse, RunPluginResponse, RunResponse } = project(
  "@pulumi/pulumi/proto/language_pb",
) as typeof Messages;
const { PluginInfo } = project("@pulumi/pulumi/proto/plugin_pb") as typeof Plugins;

/** The SDK's exit code for "the user has already been told why". */
const ALREADY_REPORTED = 32;

const run: Grpc.handleUnaryCall<Messages.RunRequest, Messages.RunResponse> = ({ request }, respond) => {
  const options = (request.getInfo()?.getOptions()?.toJavaScript() ?? {}) as {
    typescript?: boolean;
    nodeargs?: string;
  };
  const args = [
    ...(options.nodeargs?.split(" ") ?? []),
    project.resolve("@pulumi/pulumi/cmd/run"),
    `--monitor=${request.getMonitorAddress()}`,
    `--engine=${process.argv.at(-1)}`,
    `--organization=${request.getOrganization()}`,
    `--project=${request.getProject()}`,
    `--stack=${request.getStack()}`,
    `--pwd=${request.getPwd()}`,
    `--parallel=${request.getParallel()}`,
    ...(request.getDryrun() ? ["--dry-run"] : []),
    request.getProgram(),
  ];
  const env = {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    PULUMI_NODEJS_TYPESCRIPT: options.typescript === false ? undefined : "true",
  };
  spawn("node", args, { env, stdio: "inherit" }).on("exit", (code, signal) => {
    const response = new RunResponse().setBail(code === ALREADY_REPORTED);
    if (code !== 0 && code !== ALREADY_REPORTED)
      response.setError(`The program ended with ${code ?? signal}`);
    respond(null, response);
  });
};

/** A current engine starts a policy pack through its language host. */
const runPlugin: Grpc.handleServerStreamingCall<Messages.RunPluginRequest, Messages.RunPluginResponse> = (
  call,
) => {
  const folder = call.request.getInfo()?.getProgramDirectory() ?? ".";
  const args = [project.resolve("@pulumi/pulumi/cmd/run-policy-pack"), ...call.request.getArgsList(), folder];
  const child = spawn("node", args, { cwd: folder });
  child.stdout.on("data", (data: Buffer) => call.write(new RunPluginResponse().setStdout(data)));
  child.stderr.on("data", (data: Buffer) => call.write(new RunPluginResponse().setStderr(data)));
  child.on("close", (code) => call.end(new RunPluginResponse().setExitcode(code ?? 1)));
  call.on("cancelled", () => child.kill());
  process.on("exit", () => child.kill());
};

const answer =
  (reply: object): Grpc.UntypedHandleCall =>
  (_: unknown, respond: Grpc.sendUnaryData<object>) =>
    respond(null, reply);

const server = new grpc.Server();
server.addService(LanguageRuntimeService as unknown as Grpc.ServiceDefinition, {
  run,
  runPlugin,
  getPluginInfo: answer(new PluginInfo()),
  getRequiredPlugins: answer(new GetRequiredPluginsResponse()),
});
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`${port}`);
});
