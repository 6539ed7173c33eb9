import { createHash } from "node:crypto";
import type { SimulatedRental } from "./rental";
import { type Call, filterBy, Inference, Refusal, type Routes } from "./route";
import type { World } from "./world";

// The shapes are OpenAI's, with the `pendra` block that Pendra's Python client reads. No model runs.

const ANSWER = ["A ", "simulated ", "answer."];

export const inferenceRoutes: Routes = {
  "GET /models": listModels,
  "POST /chat/completions": chat,
  "POST /embeddings": embed,
};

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

/** Takes a request, and gives what every answer to it has, and the way to send that. */
function accept(
  call: Call,
  type: string,
): { model: string; pendra: object; send(answer: object | object[]): Inference } {
  const { model } = call.body;
  if (typeof model !== "string") throw new Refusal(422, "model is required");
  const { workerId, record } = chooseWorker(call, model);
  if (typeOf(call.world, model) !== type) throw new Refusal(400, `${model} isn't a model of type ${type}`);
  const send = (answer: object | object[]): Inference => {
    const finish = call.world.beginRequest(workerId, model, type === "chat" ? type : "embeddings");
    if (!Array.isArray(answer))
      return new Inference([JSON.stringify(answer)], { "x-worker-id": workerId }, finish);
    const events = [...answer.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map(
      (data) => `data: ${data}\n\n`,
    );
    return new Inference(events, { "content-type": "text/event-stream" }, finish);
  };
  return { model, pendra: { worker: { id: workerId, name: record.name }, request_id: call.requestId }, send };
}

function chat(call: Call): Inference {
  const { model, pendra, send } = accept(call, "chat");
  if (!Array.isArray(call.body.messages)) throw new Refusal(422, "messages is required");
  const head = { id: `chatcmpl-${call.requestId}`, created: Math.floor(call.world.now() / 1000), model };
  const usage = { prompt_tokens: 12, completion_tokens: 8, total_tokens: 20 };
  const choice = (fields: object): object => ({ choices: [{ index: 0, finish_reason: "stop", ...fields }] });
  const message = { role: "assistant", content: ANSWER.join("") };
  if (call.body.stream !== true)
    return send({ ...head, object: "chat.completion", ...choice({ message }), usage, pendra });

  const deltas = ANSWER.map((content, position) => ({
    ...(position === 0 && { role: "assistant" }),
    content,
  }));
  const pieces = deltas.map((delta) => choice({ delta, finish_reason: null }));
  const chunks = [...pieces, { ...choice({ delta: {} }), usage }, { choices: [], pendra }];
  return send(chunks.map((chunk) => ({ ...head, object: "chat.completion.chunk", ...chunk })));
}

function embed(call: Call): Inference {
  const { model, pendra, send } = accept(call, "embedding");
  const { input, encoding_format: format } = call.body;
  if (input === undefined) throw new Refusal(422, "input is required");
  // A list of numbers is one text, given as tokens.
  const texts: unknown[] = Array.isArray(input) && typeof input[0] !== "number" ? input : [input];
  const data = texts.map(vectorOf).map((vector, index) => {
    const embedding = format === "base64" ? Buffer.from(vector.buffer).toString("base64") : [...vector];
    return { object: "embedding", index, embedding };
  });
  return send({ object: "list", model, data, usage: { prompt_tokens: 12, total_tokens: 12 }, pendra });
}

/** Equal texts get equal vectors, which mean nothing else. */
function vectorOf(text: unknown): Float32Array {
  const digest = createHash("sha256").update(JSON.stringify(text)).digest();
  return Float32Array.from(digest, (byte) => byte / 128 - 1);
}
