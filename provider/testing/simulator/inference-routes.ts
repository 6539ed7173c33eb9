import { createHash } from "node:crypto";
import type { SimulatedRental } from "./rental";
import { type Call, filterBy, Inference, Refusal, type Route } from "./route";
import type { World } from "./world";

// The shapes are OpenAI's, with the `pendra` block that Pendra's Python client reads. No model runs.

const permission = "inference";
const ANSWER = ["A ", "simulated ", "answer."];

export const inferenceRoutes: Route[] = [
  { name: "GET /models", permission, answer: listModels },
  { name: "POST /chat/completions", permission, answer: chat },
  { name: "POST /embeddings", permission, answer: embed },
];

/** A list saved from Pendra may not say what kind a model is, and then its id is the only sign. */
function typeOf(world: World, id: string): string {
  const model = world.models.find(({ variants }) => variants.some(({ variant_id }) => variant_id === id));
  return model?.type ?? (/embed/i.test(id) ? "embedding" : "chat");
}

function listModels({ world, organisation, query }: Call): object {
  const isWanted = filterBy(query, "type");
  const served = new Set(world.snapshots(organisation).flatMap(({ servedModels }) => servedModels));
  const data = [...served]
    .filter((id) => isWanted(typeOf(world, id)))
    .map((id) => ({ id, object: "model", created: 0, owned_by: "pendra" }));
  return { object: "list", data };
}

function chooseWorker({ world, organisation, pinnedWorkerId }: Call, model: string): SimulatedRental {
  const holders = world.snapshots(organisation).filter(({ servedModels }) => servedModels.includes(model));
  if (holders.length === 0) throw new Refusal(404, `No connected worker serves the model ${model}`);
  const able = holders.filter(({ workerStatus }) => workerStatus !== "unhealthy");
  const mayBeAny = pinnedWorkerId === undefined || world.reroutePinned;
  const find = (id?: string): SimulatedRental | undefined => able.find(({ workerId }) => workerId === id);
  const worker =
    find(pinnedWorkerId) ?? (mayBeAny && find(world.leastBusy(able.map(({ workerId }) => workerId))));
  if (worker) return worker;
  throw mayBeAny || holders.some(({ workerId }) => workerId === pinnedWorkerId)
    ? new Refusal(503, `No healthy worker can take a request for ${model}`)
    : new Refusal(404, `Worker ${pinnedWorkerId} doesn't serve the model ${model}`);
}

function accept(call: Call, type: string): { model: string; worker: { id: string; name: string } } {
  const { model } = (call.body ?? {}) as { model?: unknown };
  if (typeof model !== "string") throw new Refusal(422, "model is required");
  const { workerId, record } = chooseWorker(call, model);
  if (typeOf(call.world, model) !== type) throw new Refusal(400, `${model} isn't a model of type ${type}`);
  return { model, worker: { id: workerId, name: record.name } };
}

function chat(call: Call): Inference {
  const { model, worker } = accept(call, "chat");
  const { stream, messages } = call.body as Record<string, unknown>;
  if (!Array.isArray(messages)) throw new Refusal(422, "messages is required");
  const head = {
    id: `chatcmpl-${call.requestId}`,
    created: Math.floor(call.world.now() / 1000),
    model,
  };
  const usage = { prompt_tokens: 12, completion_tokens: 8, total_tokens: 20 };
  const pendra = { worker, request_id: call.requestId };
  const finish = call.world.beginRequest(worker.id, model, "chat");

  if (stream !== true) {
    const message = { role: "assistant", content: ANSWER.join("") };
    const choices = [{ index: 0, message, finish_reason: "stop" }];
    const body = JSON.stringify({ ...head, object: "chat.completion", choices, usage, pendra });
    return new Inference([body], { "x-worker-id": worker.id }, finish);
  }
  const chunks = [
    ...ANSWER.map((content, position) => ({
      choices: [
        { index: 0, delta: { ...(position === 0 && { role: "assistant" }), content }, finish_reason: null },
      ],
    })),
    { choices: [{ index: 0, delta: {}, finish_reason: "stop" }], usage },
    { choices: [], pendra },
  ].map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
  const events = [...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`);
  return new Inference(events, { "content-type": "text/event-stream" }, finish);
}

function embed(call: Call): Inference {
  const { model, worker } = accept(call, "embedding");
  const { input, encoding_format: format } = call.body as Record<string, unknown>;
  if (input === undefined) throw new Refusal(422, "input is required");
  // A list of numbers is one text, given as tokens.
  const texts: unknown[] = Array.isArray(input) && typeof input[0] !== "number" ? input : [input];
  const data = texts.map((text, index) => {
    const vector = vectorOf(text);
    const embedding = format === "base64" ? Buffer.from(vector.buffer).toString("base64") : [...vector];
    return { object: "embedding", index, embedding };
  });
  const body = JSON.stringify({
    object: "list",
    model,
    data,
    usage: { prompt_tokens: 12, total_tokens: 12 },
    pendra: { worker, request_id: call.requestId },
  });
  const finish = call.world.beginRequest(worker.id, model, "embeddings");
  return new Inference([body], { "x-worker-id": worker.id }, finish);
}

/** Equal texts get equal vectors, which mean nothing else. */
function vectorOf(text: unknown): Float32Array {
  const digest = createHash("sha256").update(JSON.stringify(text)).digest();
  return Float32Array.from(digest, (byte) => byte / 128 - 1);
}
