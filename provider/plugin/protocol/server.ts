import type * as Grpc from "@grpc/grpc-js";
import { promisify } from "node:util";
import { CHANNEL_OPTIONS, grpc } from ".";
import { statusOf } from "./errors";

export type Methods = Record<string, (request: never) => unknown>;

/** Serves a gRPC service on loopback, and returns its port. */
export function serve(service: Grpc.ServiceDefinition, methods: Methods): Promise<number> {
  const handlers = Object.entries(methods).map(([name, method]) => {
    const handler: Grpc.handleUnaryCall<unknown, unknown> = ({ request }, reply) => {
      Promise.resolve(request as never)
        .then(method)
        .then(
          (response) => reply(null, response),
          (error: unknown) => reply(statusOf(error)),
        );
    };
    return [name, handler] as const;
  });
  const server = new grpc.Server(CHANNEL_OPTIONS);
  server.addService(service, Object.fromEntries(handlers));
  return promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
}
