import { once } from "node:events";
import { createRequire } from "node:module";
import { connect } from "node:net";
import type * as Grpc from "@grpc/grpc-js";
import type * as Services from "@pulumi/pulumi/proto/engine_grpc_pb";
import type * as Messages from "@pulumi/pulumi/proto/engine_pb";
import type { Reporter } from "../base/reporter";

/** The engine that started this provider. */
export interface Engine {
  log(level: keyof Reporter, urn: string, text: string): void;
  /** Settles when what was logged has been delivered. */
  flush(): Promise<unknown>;
  /** False only when nothing listens at the engine's address any more. */
  isAlive(): Promise<boolean>;
}

const DEADLINE_MS = 2000;

/** Loads the SDK's own copy of a library, which is the only one that its generated code works with. */
export const requireFromSdk = (id: string): unknown => createRequire(require.resolve("@pulumi/pulumi"))(id);

/** The engine is on loopback, and its messages can be as large as the SDK allows. */
export const CHANNEL_OPTIONS = {
  "grpc.enable_http_proxy": 0,
  "grpc.max_receive_message_length": 400 * 2 ** 20,
};

export function connectToEngine(address: string): Engine {
  let send: ReturnType<typeof logClient> | undefined;
  let sent: Promise<unknown> = Promise.resolve();
  return {
    log(level, urn, text) {
      // A failure to log fails no operation. The engine shows what a provider writes to standard error.
      sent = sent
        .then(() => (send ??= logClient(address))(level, urn, text))
        .catch(() => console.error(text));
    },
    flush: () => sent,
    isAlive: () => isListening(address),
  };
}

/** Calls the engine's Log RPC. The SDK's own `log` reaches nobody from a provider. */
function logClient(address: string): (...message: Parameters<Engine["log"]>) => Promise<void> {
  const grpc = requireFromSdk("@grpc/grpc-js") as typeof Grpc;
  const { EngineClient } = requireFromSdk("./proto/engine_grpc_pb") as typeof Services;
  const { LogRequest, LogSeverity } = requireFromSdk("./proto/engine_pb") as typeof Messages;
  const client = new EngineClient(address, grpc.credentials.createInsecure(), CHANNEL_OPTIONS);

  return (level, urn, text) => {
    const request = new LogRequest()
      .setSeverity(level === "warn" ? LogSeverity.WARNING : LogSeverity.INFO)
      .setUrn(urn)
      .setMessage(`${text}\n`)
      .setEphemeral(level === "progress");
    const deadline = Date.now() + DEADLINE_MS;
    return new Promise((resolve) => client.log(request, new grpc.Metadata(), { deadline }, () => resolve()));
  };
}

async function isListening(address: string): Promise<boolean> {
  const url = URL.parse(`tcp://${address}`);
  if (!url?.port) return true;
  const socket = connect({ host: url.hostname, port: Number(url.port) });
  const failure = await once(socket, "connect", { signal: AbortSignal.timeout(DEADLINE_MS) }).catch(
    (error: unknown) => error,
  );
  socket.destroy();
  return (failure as NodeJS.ErrnoException).code !== "ECONNREFUSED";
}
