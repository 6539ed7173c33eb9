import * as endpoints from "../../api/endpoints";
import { hasStatus, isTransient } from "../../api/errors";
import type { ProbeReply } from "../../api/schemas/inference";
import { abortable } from "../../base/abort";
import { backoffMs, MINUTE } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import { includesId } from "../../base/ids";
import type { Reporter } from "../../base/reporter";
import type { Connection } from "../connection";

/** A model's first request may have to load it. */
const REQUEST_TIMEOUT_MS = 2 * MINUTE;
const ANSWERS_WITHIN_MS = 5 * MINUTE;

/** Reasoning models refuse a limit that leaves them no room to think, so one that refuses this is asked with none. */
const PROBE_TOKENS = 64;

const PROBES = { chat: endpoints.chatProbe, embedding: endpoints.embeddingProbe };

export const MAY_NOT_INFER =
  "probe needs a key that may run inference, and this one may not. Use such a key, or turn probe off";

/** Sends each chat or embedding model one tiny request. Its errors finish the sentence "It didn't become ready: …". */
export async function probeModels(
  connection: Connection,
  { workerId, models, deadline }: { workerId: string; models: string[]; deadline: number },
  { report, signal }: { report: Reporter; signal?: AbortSignal },
): Promise<void> {
  const { clock } = connection;
  for (const model of models) {
    report.progress(`probing ${model}`);
    const giveUpAt = Math.min(clock.now() + ANSWERS_WITHIN_MS, deadline);
    for (let failures = 1; ; failures++) {
      const result = await abortable(attempt(probeOnce(connection, model, workerId)), signal);
      if (result === "skipped")
        report.info(`${model} wasn't probed, since it is neither a chat nor an embedding model.`);
      if (!(result instanceof PendraError)) break;
      if (hasStatus(result, 401, 403)) throw new PendraError(MAY_NOT_INFER);
      const mayPass = isTransient(result) || hasStatus(result, 404) || result instanceof NotAnswered;
      if (!mayPass || clock.now() >= giveUpAt)
        throw new PendraError(`${model} didn't answer its probe. ${result.message.replace(/\.$/, "")}`);
      await abortable(clock.sleep(backoffMs(clock, failures)), signal);
    }
  }
}

class NotAnswered extends PendraError {}

async function probeOnce(
  { client }: Connection,
  model: string,
  workerId: string,
): Promise<"answered" | "skipped"> {
  const lists = async (type?: string): Promise<boolean> =>
    includesId(
      (await client.callOnce(endpoints.servedModels(type))).map(({ id }) => id),
      model,
    );

  // Without this, a model that isn't listed yet would pass for one of another kind.
  const isListed = await lists();
  for (const [type, probe] of Object.entries(PROBES)) {
    if (!(await lists(type))) continue;
    const ask = (maxTokens?: number): Promise<ProbeReply> =>
      client.callOnce(probe(model, workerId, maxTokens), REQUEST_TIMEOUT_MS);
    const reply = await ask(PROBE_TOKENS).catch((error: unknown) =>
      hasStatus(error, 400, 422) ? ask() : Promise.reject(error),
    );
    if (reply.workerId === workerId) return "answered";
    // Pendra doesn't say whether it reroutes a pinned request, and another worker's answer proves nothing.
    throw new NotAnswered(
      `The reply came from ${reply.workerId ?? "a worker that it didn't name"}, not from ${workerId}.`,
    );
  }
  if (!isListed) throw new NotAnswered("Pendra doesn't list it among the models being served.");
  return "skipped";
}
