import { expect, test } from "vitest";
import { SIMULATOR_KEY } from "../../provider/testing";
import { newSimulator } from "../support/stack";

// Plain fetch, so that the simulator is held to Pendra's pages and not to our client.
async function start(options) {
  let time = Date.UTC(2026, 8, 9);
  const simulator = await newSimulator({ speed: 1, now: () => time, ...options });
  const call = async (method, path, body, key = SIMULATOR_KEY) => {
    const headers = { authorization: `Bearer ${key}` };
    const reply = await fetch(simulator.baseUrl + path, {
      method,
      headers,
      body: body && JSON.stringify(body),
    });
    return { status: reply.status, retryAfter: reply.headers.get("retry-after"), body: await reply.json() };
  };
  return { simulator, call, pass: (seconds) => (time += seconds * 1000) };
}

const ORDER = { gpu_model_id: "gpu_l4_24", tier_id: "uk_region", models: ["qwen3.5:4b"] };

test("a rental boots, is placed, bills from connecting, downloads and stops", async () => {
  const { simulator, call, pass } = await start();
  const { status, body } = await call("POST", "/compute/instances", ORDER);
  expect({ status, body }).toMatchObject({
    status: 202,
    body: { status: "provisioning", started_at: null, boot_phase: null },
  });
  const path = `/compute/instances/${body.id}`;
  expect((await call("GET", `${path}/audit`)).status).toBe(404);

  pass(60);
  expect((await call("GET", path)).body).toMatchObject({
    boot_phase: "pulling_image",
    connected: false,
    accrued_cost_gbp: 0,
  });
  expect((await call("GET", `${path}/audit`)).status).toBe(200);
  pass(120);
  expect((await call("GET", path)).body).toMatchObject({
    status: "running",
    connected: true,
    model_download: { progress_pct: 50 },
  });
  pass(3540);
  expect((await call("DELETE", path)).body).toMatchObject({
    status: "stopped",
    model_download: null,
    hours_billed: 1,
  });
  pass(3600);
  expect((await call("GET", "/compute/spend")).body).toMatchObject({
    month_to_date_gbp: 1.15,
    active_count: 0,
  });
  expect(simulator.billing()).toEqual([]);
});

test("one POST a minute for each key, and a rejected one counts", async () => {
  const { call, pass } = await start({ keys: { [SIMULATOR_KEY]: {}, other: {} } });
  expect((await call("POST", "/compute/instances", { ...ORDER, models: ["nothing"] })).status).toBe(400);
  pass(20);
  expect(await call("POST", "/compute/instances", ORDER)).toMatchObject({ status: 429, retryAfter: "40" });
  expect((await call("POST", "/compute/instances", ORDER, "other")).status).toBe(202);
  pass(40);
  expect((await call("POST", "/compute/instances", ORDER)).status).toBe(202);
});

test("a member may read but not rent, and an unknown key may do neither", async () => {
  const { call } = await start({ keys: { [SIMULATOR_KEY]: { role: "member" } } });
  expect((await call("GET", "/compute/catalogue")).status).toBe(200);
  expect((await call("POST", "/compute/instances", ORDER)).status).toBe(403);
  expect((await call("GET", "/compute/catalogue", undefined, "constructor")).status).toBe(401);
});

test("an offline worker bills on and serves nothing, and only its events remember it for long", async () => {
  const { simulator, call, pass } = await start();
  const { id, worker_id: workerId } = (await call("POST", "/compute/instances", ORDER)).body;
  const workers = async () => (await call("GET", "/workers")).body.workers;
  const events = async () => (await call("GET", "/workers/events")).body.map((event) => event.event_type);
  const chat = () => call("POST", "/chat/completions", { model: "qwen3.5:4b", messages: [] });
  pass(300);
  simulator.setWorkerStatus(workerId, "offline");
  pass(3600);
  expect(await workers()).toMatchObject([{ status: "offline", offline_since: "2026-09-09T00:05:00Z" }]);
  expect((await call("GET", `/compute/instances/${id}`)).body).toMatchObject({
    status: "running",
    connected: false,
    hours_billed: 1.05,
  });
  expect((await chat()).status).toBe(404);
  pass(1);
  expect(await workers()).toEqual([]);
  expect(await events()).toEqual(["disconnected", "model_installed", "connected"]);

  simulator.setWorkerStatus(workerId, "healthy");
  expect(await events()).toEqual(["connected", "disconnected", "model_installed", "connected"]);
  expect((await chat()).status).toBe(200);
});

test.each([
  ["stale", 200],
  ["unhealthy", 503],
  ["offline", 404],
])("a worker that is %s from the start answers a chat with %d", async (workerStatus, status) => {
  const { simulator, call, pass } = await start({ boot: { workerStatus } });
  await call("POST", "/compute/instances", ORDER);
  expect(simulator.ledger()[0].workerStatus).toBeUndefined();
  pass(300);
  expect(simulator.ledger()).toMatchObject([{ status: "running", workerStatus }]);
  expect((await call("GET", "/workers")).body.workers).toMatchObject([{ status: workerStatus }]);
  expect((await call("POST", "/chat/completions", { model: "qwen3.5:4b", messages: [] })).status).toBe(
    status,
  );
});
