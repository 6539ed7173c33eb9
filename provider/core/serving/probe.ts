import type { Client } from "../../api/client";
import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient } from "../../api/errors";
import type { ProbeReply } from "../../api/schemas/inference";
import { abortable } from "../../base/async";
import { backoffMs, MINUTE } from "../../base/clock";
import { attempt, messageOf, orThrow, PendraError } from "../../base/errors";
import { sameId } from "../../base/ids";
import type { Caller, Reporter } from "../../base/reporter";

/** A model's first request may have to load it. */
const REQUEST_TIMEOUT_MS = 2 * MINUTE;
const ANSWERS_WITHIN_MS = 5 * MINUTE;
/** Reasoning models refuse a limit that leaves them no room to think, so one that refuses this is asked with none. */
const PROBE_TOKENS = 64;

export const MAY_NOT_INFER =
  "probe needs a key that may run inference, and this one may not. Use such a key, or turn probe off";

class NotAnswered extends PendraError {}

/** Sends a chat or embedding model one tiny request. Its errors finish the sentence "It didn't become ready: …". */
export async function probeModel(
  client: Client,
  { workerId, model, deadline }: { workerId: string; model: string; deadline: number },
  { report, signal }: Caller,
): Promise<void> {
  const { clock } = client;
  report.progress(`probing ${model}`);
  const giveUpAt = Math.min(clock.now() + ANSWERS_WITHIN_MS, deadline);
  for (let failures = 1; ; failures++) {
    const failure = await abortable(attempt(probeOnce(client, model, workerId, report)), signal);
    if (!failure) return;
    if (hasStatus(failure, 401, 403)) throw new PendraError(MAY_NOT_INFER);
    const mayPass = isTransient(failure) || hasStatus(failure, 404) || failure instanceof NotAnswered;
    if (!mayPass || clock.now() >= giveUpAt)
      throw new PendraError(`${model} didn't answer its probe. ${messageOf(failure).replace(/\.$/, "")}`);
    await abortable(clock.sleep(backoffMs(clock, failures)), signal);
  }
}

async function probeOnce(client: Client, model: string, workerId: string, report: Reporter): Promise<void> {
  const lists = async (type?: string): Promise<boolean> =>
    (await client.callOnce(endpoints.servedModels(type))).some(({ id }) => sameId(id, model));

  // Without this, a model that isn't listed yet would pass for one of another kind.
  const isListed = await lists();
  for (const type of ["chat", "embedding"] as const) {
    if (!(await lists(type))) continue;
    const ask = (maxTokens?: number): Promise<ProbeReply> =>
      client.callOnce(endpoints.probe(type, model, workerId, maxTokens), REQUEST_TIMEOUT_MS);
    const reply = await attempt(ask(PROBE_TOKENS));
    const from = (hasStatus(reply, 400, 422) ? await ask() : orThrow(reply)).pendra?.worker?.id;
    if (from === workerId) return;
    // Pendra doesn't say whether it reroutes a pinned request, and another worker's answer proves nothing.
    throw new NotAnswered(
      `The reply came from ${from || "a worker that it didn't name"}, not from ${workerId}.`,
    );
  }
  if (!isListed) throw new NotAnswered("Pendra doesn't list it among the models being served.");
  report.info(`${model} wasn't probed, since it is neither a chat nor an embedding model.`);
}
