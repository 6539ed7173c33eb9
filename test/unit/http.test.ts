import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Client } from "../../provider/api/client";
import * as endpoints from "../../provider/api/endpoints";
import { readSettings } from "../../provider/api/settings";
import { systemClock } from "../../provider/base/clock";
import { CATALOGUE, DELETE, L4, POST } from "../support/pendra";
import { newSimulator } from "../support/stack";

const noWaiting = { ...systemClock, sleep: async () => {} };
const order = endpoints.rent({ ...L4, name: "test" });

async function connect() {
  const simulator = await newSimulator();
  return { simulator, client: new Client(readSettings(simulator.env), noWaiting) };
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const clientAt = (url) =>
  new Client(readSettings({ PENDRA_API_KEY: "pdr_sk_test", PENDRA_BASE_URL: url }), noWaiting);

test("reads and DELETE are retried, and a POST never is", async () => {
  const { simulator, client } = await connect();
  for (const on of [CATALOGUE, DELETE])
    simulator.inject({ on }, { on, breaks: "reset" }, { on, status: 429 }, { on, status: 200, body: "{" });
  expect(await client.call(endpoints.catalogue)).toHaveLength(3);
  expect(await client.call(endpoints.stop(simulator.rent(L4)))).toMatchObject({ status: "stopped" });

  simulator.inject({ on: POST, breaks: "reset" });
  await expect(client.call(order)).rejects.toMatchObject({ name: "NetworkError", mayHaveArrived: true });
  expect(simulator.received(POST)).toHaveLength(1);
});

test("a refused connection is known never to have carried the request", async () => {
  const server = createServer();
  const url = await listen(server);
  server.close();
  await expect(clientAt(url).call(order)).rejects.toMatchObject({
    mayHaveArrived: false,
    message: expect.stringContaining("ECONNREFUSED"),
  });
});

test.each([
  ["never starts", "silence", 200, "no whole reply within 0.2 s"],
  ["never ends", "trickle", 200, "no whole reply within 0.2 s"],
  ["is over the size limit", "flood", 60_000, "the reply is over 32 MiB"],
])("a reply that %s is given up", async (_, breaks, timeoutMs, message) => {
  const { simulator, client } = await connect();
  simulator.inject({ on: CATALOGUE, status: 200, breaks });
  await expect(client.callOnce(endpoints.catalogue, timeoutMs)).rejects.toThrow(message);
  expect(await client.callOnce(endpoints.catalogue)).toHaveLength(3);
});

test.each([
  [{ detail: "No card" }, 'says: "No card"'],
  [{ error: { message: "No card", type: "billing" } }, 'says: "No card"'],
  [{ message: "No card" }, 'says: "No card"'],
  [{ error: "No card" }, 'says: "No card"'],
  [{ error: "Payment Required", message: "No card" }, 'says: "Payment Required; No card"'],
  [{ detail: { message: "No card" } }, 'says: "No card"'],
  [{ detail: { error: { message: "No card", type: "billing" } } }, 'says: "No card"'],
  [{ detail: { error: { message: "Upgrade", type: "plan_required" } } }, "Pro or Enterprise plan"],
  [{ detail: [{ loc: ["body", "models", 0], msg: "unknown" }] }, 'says: "models.0: unknown"'],
  [{ detail: [{ field: "tier_id", message: "required" }] }, 'says: "tier_id: required"'],
  [{ detail: { code: "no_card" } }, 'says: "code: no_card"'],
  [`${'{"detail":'.repeat(5000)}1${"}".repeat(5000)}`, "req-1). The organisation"],
  ["", "req-1). The organisation"],
  [{ detail: [{ loc: ["body"], msg: "too long" }, "and more"] }, 'says: "too long; and more"'],
  ["<html>\n<h1>Bad   gateway</h1></html>", 'says: "Bad gateway"'],
  ["null", "req-1). The organisation"],
  [" ", "req-1). The organisation"],
  [
    { detail: "\x1b[31mred\x1b]0;title\x07\r\n\x9b2J\u202e<{%fg 1%}> pdr_sk_other" },
    'says: "red <{ %fg 1%}> [key]"',
  ],
  [{ detail: "\x1b]".repeat(2_000_000) }, "HTTP 402"],
])("error body %# becomes one short, plain line", async (body, expected) => {
  const { simulator, client } = await connect();
  simulator.inject({ on: CATALOGUE, status: 402, body });
  const error = await client.call(endpoints.catalogue).catch((error) => error);
  expect(error).toMatchObject({ status: 402, requestId: "req-1", stack: error.message });
  expect(error.message).toContain(expected);
  expect(error.message).toMatch(/^\P{C}{1,900}$/u);
});

test("a reply that is nested too deeply to read is an unreadable reply, and no crash", async () => {
  const { simulator, client } = await connect();
  simulator.inject({ on: POST, status: 202, body: "[".repeat(50_000) + "]".repeat(50_000) });
  await expect(client.callOnce(order)).rejects.toMatchObject({ name: "ReplyError" });
});

test("a nested plan_required on a 403 blames the plan, not the key", async () => {
  const { simulator, client } = await connect();
  simulator.inject({
    on: "*",
    status: 403,
    body: { detail: { error: { message: "No", type: "plan_required" } } },
  });
  await expect(client.call(endpoints.workerPower("w", "1h"))).rejects.toThrow(
    /"No"\. This needs Pendra's Pro/,
  );
});

test("a redirect isn't followed", async () => {
  const { simulator, client } = await connect();
  simulator.inject({
    on: CATALOGUE,
    status: 307,
    headers: { location: `${simulator.baseUrl}/compute/models` },
  });
  await expect(client.call(endpoints.catalogue)).rejects.toThrow("Redirects aren't followed");
  expect(simulator.requests).toHaveLength(1);
});

test("calls in turn share connections", async () => {
  let connections = 0;
  const client = clientAt(
    await listen(createServer((_, response) => response.end("[]")).on("connection", () => connections++)),
  );
  for (let call = 0; call < 20; call++) await client.call(endpoints.catalogue);
  expect(connections).toBeLessThanOrEqual(2);
});

async function proxied() {
  const tunnels = [];
  const proxy = createServer().on("connect", (request, socket) => {
    tunnels.push(request.url);
    socket.end("HTTP/1.1 502 No\r\n\r\n");
  });
  const proxyUrl = await listen(proxy);
  onTestFinished(() => void vi.unstubAllEnvs());
  const setEnv = (env) => {
    for (const name of ["https_proxy", "http_proxy", "no_proxy"].flatMap((name) => [
      name,
      name.toUpperCase(),
    ]))
      vi.stubEnv(name, env[name]?.replace("PROXY", new URL(proxyUrl).host));
  };
  return { tunnels, setEnv };
}

test.each([
  [{ HTTPS_PROXY: "http://PROXY" }, true],
  [{ HTTPS_PROXY: "PROXY" }, true],
  [{ https_proxy: " user:secret@PROXY/\r" }, true],
  [{ https_proxy: "", HTTPS_PROXY: "http://PROXY" }, true],
  [{ HTTPS_PROXY: "http://PROXY", HTTP_PROXY: "not a proxy" }, true],
  [{ HTTPS_PROXY: "http://PROXY", NO_PROXY: "example.com, 127.0.0.1" }, false],
  [{ HTTPS_PROXY: "http://PROXY", no_proxy: "", NO_PROXY: "127.0.0.1" }, false],
  [{ HTTPS_PROXY: " " }, false],
])("with %j, whether the proxy carries https is %s, and it never carries plain http", async (env, isUsed) => {
  const { tunnels, setEnv } = await proxied();
  setEnv(env);
  const { simulator, client } = await connect();
  const { host } = new URL(simulator.baseUrl);
  await client.callOnce(endpoints.catalogue);
  await expect(clientAt(`https://${host}`).callOnce(order)).rejects.toMatchObject({ mayHaveArrived: false });
  expect(tunnels).toEqual(isUsed ? [host] : []);
});

test.each(["ftp://user:secret@PROXY", "user:secret@127.0.0.1:port"])(
  "the proxy %s is refused by its variable's name, with no password",
  async (HTTPS_PROXY) => {
    (await proxied()).setEnv({ HTTPS_PROXY });
    expect(() => clientAt("https://127.0.0.1:9")).toThrow(/^HTTPS_PROXY isn't the address(?!.*secret)/);
  },
);
