import { NetworkError } from "../api/errors";
import type { Transport } from "../api/http/transport";
import type { SimulatedPendra } from "./simulator/pendra";

/** Connects the client straight to a simulated Pendra, with no socket. */
export function inMemoryTransport(pendra: SimulatedPendra): Transport {
  return ({ method, path, headers, body }) => {
    const reply = pendra.answer({
      method,
      url: `/api/v1${path}`,
      authorization: headers.authorization,
      pinnedWorkerId: headers["x-pendra-worker-id"],
      body,
    });
    reply.inference?.finish();
    return reply.breaks
      ? Promise.reject(new NetworkError(`the connection broke (${reply.breaks})`, true))
      : Promise.resolve(reply);
  };
}
