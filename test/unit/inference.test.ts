import OpenAI from "openai";
import { expect, test } from "vitest";
import { Client } from "../../provider/api/client";
import * as endpoints from "../../provider/api/endpoints";
import { readSettings } from "../../provider/api/settings";
import { systemClock } from "../../provider/base/clock";
import { SIMULATOR_KEY } from "../../provider/testing";
import { L4 } from "../support/pendra";
import { newSimulator, until } from "../support/stack";

const [CHAT, EMBEDDING, IMAGE] = ["qwen3.5:4b", "qwen3-embedding:4b", "qwen-image:20b"];
const QUESTION = { model: CHAT, messages: [{ role: "user", content: "Hello" }] };
const pinnedTo = (workerId) => ({ headers: { "X-Pendra-Worker-Id": workerId } });

async function twoWorkers(options) {
  const simulator = await newSimulator(options);
  simulator.rent(L4);
  simulator.rent({ ...L4, models: [CHAT, EMBEDDING, IMAGE] });
  simulator.advance(1000);
  const [first, second] = simulator.ledger().map(({ workerId }) => workerId);
  const openai = new OpenAI({ baseURL: simulator.baseUrl, apiKey: SIMULATOR_KEY, maxRetries: 0 });
  const client = new Client(readSettings(simulator.env), { ...systemClock, sleep: async () => {} });
  const log = () => client.call(endpoints.usageLogs({ limit: 10, offset: 0 }));
  return { simulator, openai, client, log, first, second };
}

test("the openai package chats, streams, embeds and lists models, and each request is logged", async () => {
  const { openai, log, first, second } = await twoWorkers();
  expect(await openai.chat.completions.create(QUESTION)).toMatchObject({
    choices: [{ message: { content: "A simulated answer." }, finish_reason: "stop" }],
    pendra: { worker: { id: first } },
  });

  const chunks = [];
  const stream = await openai.chat.completions.create({ ...QUESTION, stream: true }, pinnedTo(second));
  for await (const chunk of stream) chunks.push(chunk);
  expect(chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("")).toBe("A simulated answer.");
  expect(chunks.at(-1).pendra.worker.id).toBe(second);

  // By default the package asks for base64, and decodes it.
  const packed = await openai.embeddings.create({ model: EMBEDDING, input: ["a", "b"] });
  const plain = await openai.embeddings.create({ model: EMBEDDING, input: "b", encoding_format: "float" });
  expect(packed.data[1].embedding).toEqual(plain.data[0].embedding);
  expect(packed.data[0].embedding).not.toEqual(plain.data[0].embedding);

  expect((await openai.models.list()).data.map(({ id }) => id)).toEqual([CHAT, EMBEDDING, IMAGE]);
  expect((await log()).map((row) => [row.requestType, row.workerId, row.statusCode])).toEqual([
    ["embeddings", second, 200],
    ["embeddings", second, 200],
    ["chat", second, 200],
    ["chat", first, 200],
  ]);
});

test("a model that nothing serves is a 404", async () => {
  const { openai } = await twoWorkers();
  await expect(openai.chat.completions.create({ ...QUESTION, model: "qwen3.6:27b" })).rejects.toBeInstanceOf(
    OpenAI.NotFoundError,
  );
});

test("a request is in flight until it ends, and one whose client hangs up is logged as 499", async () => {
  const { simulator, openai, client, log, first } = await twoWorkers({ inferenceMs: 60_000 });
  const caller = new AbortController();
  const request = openai.chat.completions.create(QUESTION, { signal: caller.signal }).catch((error) => error);
  await until(() => simulator.inflight.size > 0);
  expect(await client.call(endpoints.inflight())).toMatchObject([{ workerId: first, model: CHAT }]);
  caller.abort();
  expect(await request).toBeInstanceOf(OpenAI.APIUserAbortError);
  await until(() => simulator.inflight.size === 0);
  expect(await log()).toMatchObject([{ statusCode: 499, errorMessage: "Client disconnected" }]);
});

test("a probe reaches its worker, is retried, and reports the worker that answered", async () => {
  const { simulator, client, first, second } = await twoWorkers();
  expect(await client.call(endpoints.servedModels("embedding"))).toMatchObject([{ id: EMBEDDING }]);
  expect(await client.call(endpoints.servedModels("chat"))).toMatchObject([{ id: CHAT }]);
  simulator.inject({ on: "POST /chat/completions", status: 503 });
  expect(await client.call(endpoints.probe("chat", CHAT, second))).toMatchObject({
    pendra: { worker: { id: second } },
  });
  expect(await client.call(endpoints.probe("embedding", EMBEDDING, second))).toMatchObject({
    pendra: { worker: { id: second } },
  });

  simulator.setWorkerStatus(second, "offline");
  await expect(client.call(endpoints.probe("chat", CHAT, second))).rejects.toThrow(
    "That worker isn't connected",
  );
  simulator.reroutePinned = true;
  expect(await client.call(endpoints.probe("chat", CHAT, second))).toMatchObject({
    pendra: { worker: { id: first } },
  });
});

test.each([
  [
    { status: 200, body: { error: { message: "Out of memory" } } },
    'then an error). Pendra says: "Out of memory"',
  ],
  [{ status: 200, body: { choices: [] } }, "isn't as documented: choices"],
  [{ status: 400 }, "Check the values that were sent"],
])("a probe that gets %j fails, with no word of renting", async (fault, message) => {
  const { simulator, client, first } = await twoWorkers();
  simulator.inject({ on: "POST /chat/completions", ...fault });
  await expect(client.callOnce(endpoints.probe("chat", CHAT, first))).rejects.toThrow(message);
});

test("a key that may not run inference is told so", async () => {
  const { client, first } = await twoWorkers({ keys: { [SIMULATOR_KEY]: { inference: false } } });
  for (const endpoint of [endpoints.probe("chat", CHAT, first), endpoints.servedModels()])
    await expect(client.call(endpoint)).rejects.toThrow(/HTTP 403.*a key that may run inference/);
});
