import { NetworkError } from "../api/errors";
import type { Transport } from "../api/http/transport";
import type { SimulatedPendra } from "./simulator/pendra";

/** Connects the client straight to a simulated Pendra, with no socket. */
export function inMemoryTransport(pendra: SimulatedPendra): Transport {
  return async ({ path, ...request }) => {
    const reply = pendra.answer({ ...request, url: `/api/v1${path}` });
    reply.inference?.finish();
    if (reply.breaks) throw new NetworkError(`the connection broke (${reply.breaks})`, true);
    return reply;
  };
}
