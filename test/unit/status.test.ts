import stringWidth from "string-width";
import { expect, test } from "vitest";
import { asMetrics } from "../../provider/cli/commands/metrics";
import { survey } from "../../provider/cli/stacks/live";
import { assess } from "../../provider/cli/status/assess";
import { describeStatus } from "../../provider/cli/status/print";
import { READINESS_TYPE } from "../support/entry-types";
import { HOUR, organisation } from "../support/organisation";
import { INFLIGHT, L4, RENTAL_ONLY, WORKERS } from "../support/pendra";

const statusOf = (org) =>
  org.run(async (connection, stacks) => assess(connection, await survey(connection, stacks)));

test("each live GPU has a row, and nothing needs a person", async () => {
  const org = organisation({ monthlyBudgetGbp: 500 });
  const [busy, used] = [
    org.rent("shop/prod", "chat-10"),
    org.rent("shop/prod", "chat-2", { expireWhenIdle: "4h" }),
  ];
  org.rent("lab/dev", "trial", { gpuModelId: "gpu_h100_80", expireAfter: "8h" });
  org.remove(org.rent("shop/prod", "gone"));
  await org.pass(2 * HOUR);
  org.pendra.logRequests(org.workerOf(used));
  await org.pass(HOUR);
  org.pendra.beginRequest(org.workerOf(busy));

  const status = await statusOf(org);
  expect(status.problems).toEqual([]);
  expect(`\n${describeStatus(status, false)}`).toMatchInlineSnapshot(`
    "
      RESOURCE  WORKER               GPU      TIER       HEALTH   MODELS       £/H  AGE     USED  EXPIRY
    lab/dev: £3.40 an hour
      trial     …dev-trial-00000003  h100_80  uk_region  healthy  qwen3.5:4b  3.40   3h    never   in 5h
    shop/prod: £2.30 an hour
      chat-2    …od-chat-2-00000002  l4_24    uk_region  healthy  qwen3.5:4b  1.15   3h  60m ago   in 3h
      chat-10   …d-chat-10-00000001  l4_24    uk_region  healthy  qwen3.5:4b  1.15   3h      now       -

    Live GPUs: 3, costing £5.70 an hour, or £4,161.00 a month.
    The organisation has spent £16.91 this month, and is on course for £2,929.61, over its budget of
    £500.00."
  `);
});

test("it names everything that needs a person, and never advises stopping an orphan", async () => {
  const org = organisation();
  const rent = (name, ...rest) => org.rent("shop/prod", name, ...rest);
  const shared = rent("shared");
  org.stack("shop/dev").resources.push({ ...shared, urn: org.urn("shop/dev", "copy") });
  const [offline, stopped, kept] = [rent("offline"), rent("stopped"), rent("kept", { whenStopped: "keep" })];
  org.rent("shop/dev", "replaced", {}, { delete: true });
  rent("expired", { expireAfter: "10m" });
  org.lose("shop/prod", rent("lost"));
  org.forget(rent("retained"));
  org.pendra.rent({ ...L4, name: "other-team-gpu-0a0b0c0d" });
  org.pendra.rent(L4);
  await org.pass(HOUR);
  org.pendra.setWorkerStatus(org.workerOf(offline), "offline");
  org.stack("shop/prod").resources.push({ ...kept, type: READINESS_TYPE });
  for (const { id } of [stopped, kept]) org.pendra.stop(id);
  org.lose("shop/prod", rent("new"));

  const status = await statusOf(org);
  expect(status.problems.map(({ kind, resource }) => `${kind} ${resource}`)).toEqual([
    "shared shared",
    "health offline",
    "replaced replaced",
    "expired expired",
    "lost lost",
    ...Array(3).fill("orphan null"),
    "stopped stopped",
  ]);
  expect(status.gpus.slice(-4)).toMatchObject([
    { likelyOwner: "shop/prod" },
    { likelyOwner: "other-team-gpu" },
    { likelyOwner: null, workerName: "Rented NVIDIA L4 24GB" },
    { ownership: "being created", health: "booting" },
  ]);
  expect(describeStatus(status, false)).not.toContain("pulumi-pendra stop");
});

test("a killed run's pending create explains a GPU only until a later up has succeeded", async () => {
  const org = organisation();
  org.lose("shop/prod", org.rent("shop/prod", "chat"));
  await org.pass(HOUR);
  expect((await statusOf(org)).gpus).toMatchObject([{ ownership: "lost" }]);

  const startTime = new Date(org.clock.now()).toISOString();
  org.stack("shop/prod").history = [{ kind: "update", result: "succeeded", startTime }];
  expect((await statusOf(org)).gpus).toMatchObject([{ ownership: "orphan", likelyOwner: "shop/prod" }]);
});

test("a replaced GPU is excused only while its stack has a GPU on the way", async () => {
  const org = organisation();
  org.rent("shop/prod", "chat", {}, { delete: true });
  await org.pass(HOUR);
  org.stack("shop/prod").pendingCreates.push({ ...org.rent("shop/prod", "chat"), inputs: {} });
  expect((await statusOf(org)).problems).toEqual([]);
  await org.pass(HOUR);
  expect((await statusOf(org)).problems).toMatchObject([{ kind: "replaced" }]);
});

test("a GPU that was stopped ahead of a replacement that failed needs a person", async () => {
  const org = organisation();
  org.pendra.stop(org.rent("shop/prod", "chat", {}, { pendingReplacement: true }).id);
  expect((await statusOf(org)).problems).toMatchObject([{ kind: "stopped", resource: "chat" }]);
});

test("long, wide and hostile names stay text within 100 columns", async () => {
  const org = organisation();
  const models = ["qwen3-embedding:4b", "qwen3.5:4b-q8_0"];
  org.rent("a-long-project-name/a-long-stack-name", "推論".repeat(40), { models, expireAfter: "9h" });
  const odd = org.rent("shop/prod", "a\x1b[2Jb\nc", { gpuModelId: "gpu_l40s_48" });
  await org.pass(HOUR);
  org.pendra.logRequests(org.workerOf(odd));
  org.pendra.setWorkerStatus(org.workerOf(odd), "unhealthy");
  await org.pass(HOUR);
  const text = describeStatus(await statusOf(org), false);
  expect(text).toContain("  ab c ");
  expect(text).not.toContain("\x1b");
  expect(Math.max(...text.split("\n").map((line) => stringWidth(line)))).toBeLessThanOrEqual(100);
});

test("a key that may only rent gets fewer columns, and doubt isn't idleness", async () => {
  const org = organisation(RENTAL_ONLY);
  org.rent("shop/prod", "chat", { expireWhenIdle: "5m" });
  await org.pass(HOUR);
  const status = await statusOf(org);
  expect(status).toMatchObject({ problems: [], gpus: [{ health: "connected", expiresAt: null }] });
  expect(describeStatus(status, false)).toMatch(/AGE\n[^]*lacks workers:read[^]*lacks usage:read/);
});

test("1,000 GPUs take six requests, and a busy neighbour doesn't hide a last request", async () => {
  const org = organisation();
  const gpus = Array.from({ length: 1000 }, (_, index) => org.rent("shop/prod", `chat-${index}`));
  await org.pass(HOUR);
  for (const { workerId } of org.pendra.ledger()) org.pendra.logRequests(workerId);
  expect((await statusOf(org)).gpus.filter(({ lastRequestAt }) => lastRequestAt)).toHaveLength(1000);
  expect(org.pendra.requests.length).toBeLessThanOrEqual(6);

  gpus.slice(2).forEach(org.remove);
  await org.pass(HOUR);
  org.pendra.logRequests(org.workerOf(gpus[0]), 20_000);
  org.pendra.requests.length = 0;
  expect((await statusOf(org)).gpus.map(({ lastRequestAt }) => lastRequestAt)).toEqual([
    "2026-09-09T16:00:00Z",
    "2026-09-09T15:00:00Z",
  ]);
  expect(org.pendra.received("GET /usage/logs")).toHaveLength(3);
});

test("a reading for metrics asks for the last use of only those GPUs that expire when idle", async () => {
  const org = organisation();
  const [busy] = Array.from({ length: 50 }, (_, index) => org.rent("shop/prod", `chat-${index}`));
  org.rent("shop/dev", "trial", { expireWhenIdle: "30m" });
  await org.pass(HOUR);
  org.pendra.logRequests(org.workerOf(busy), 3000);
  const logReads = async (isRoutine) => {
    org.pendra.requests.length = 0;
    const { problems } = await org.run(async (connection, stacks) =>
      assess(connection, await survey(connection, stacks), isRoutine),
    );
    expect(problems).toMatchObject([{ kind: "expired", resource: "trial" }]);
    return org.pendra.received("GET /usage/logs").length;
  };
  expect([await logReads(false), await logReads(true)]).toEqual([53, 3]);
});

test("a dead GPU's problem says what up does about it", async () => {
  const org = organisation();
  const gpu = org.rent("shop/prod", "chat");
  await org.pass(HOUR);
  org.pendra.setWorkerStatus(org.workerOf(gpu), "offline");
  await org.pass(HOUR);
  expect((await statusOf(org)).problems[0].detail).toMatch(
    /^It is billing, .* offline since .* `pulumi up` replaces it/,
  );
});

test("a sick GPU that up would keep comes with the command that replaces it", async () => {
  const org = organisation();
  const gpu = org.rent("shop/prod", "chat");
  await org.pass(HOUR);
  org.pendra.setWorkerStatus(org.workerOf(gpu), "unhealthy");
  expect((await statusOf(org)).problems[0].detail).toContain("`pulumi up --replace '**pendra:**::chat'`");
});

test("stacks whose names differ only in case each have their own rows", async () => {
  const org = organisation();
  for (const [stack, name] of [
    ["Prod", "a"],
    ["prod", "b"],
    ["Prod", "c"],
  ])
    org.rent(`shop/${stack}`, name);
  await org.pass(HOUR);
  const text = describeStatus(await statusOf(org), false);
  expect(text.match(/^(\S*shop\/\w+| {2}[abc] )/gm).map((part) => part.trim().replace(/.*\//, ""))).toEqual([
    "prod",
    "b",
    "Prod",
    "a",
    "c",
  ]);
});

test("a budget that runs out within three days is a problem, with its time", async () => {
  const org = organisation({ monthlyBudgetGbp: 66 });
  org.rent("shop/prod", "chat");
  await org.pass(55 * HOUR);
  const { problems, budgetRunsOutAt, monthToDateGbp } = await statusOf(org);
  expect((Date.parse(budgetRunsOutAt) - org.clock.now()) / HOUR).toBeCloseTo((66 - monthToDateGbp) / 1.15, 2);
  expect(problems).toMatchObject([
    { kind: "budget", detail: expect.stringContaining(`in 2h, at ${budgetRunsOutAt}`) },
  ]);
  await org.pass(3 * HOUR);
  expect((await statusOf(org)).problems[0].detail).toContain("The budget of £66.00 is spent");
});

test("it warns of a model that two tiers serve, and shows each GPU's tier", async () => {
  const org = organisation();
  org.rent("shop/prod", "chat");
  org.rent("shop/dev", "chat", { tierId: "global" });
  await org.pass(HOUR);
  expect(describeStatus(await statusOf(org), true)).toMatch(
    /TIER[^]* global [^]* uk_region [^]*qwen3.5:4b is served in several tiers.*: global, uk_region/,
  );
});

test("a price that can't be read makes every total a lower bound", async () => {
  const org = organisation();
  org.rent("shop/prod", "chat");
  org.pendra.records[0].pricePerHourGbp = NaN;
  await org.pass(HOUR);
  const status = await statusOf(org);
  expect(status).toMatchObject({ isLowerBound: true, unread: ["rentals"] });
  expect(describeStatus(status, true).match(/at least\s£/g)).toHaveLength(4);
  expect(await asMetrics(status, 0)).not.toMatch(/price_gbp|month_spend/);
});

async function withFleets() {
  const org = organisation();
  const scale = { min: 1, max: 8, targetUtilisation: 0.5 };
  org.fleet("shop/prod", "chat", 2, { scale });
  const [sick] = org.fleet("shop/prod", "embed", 2, { models: ["qwen3-embedding:4b"] });
  org.fleet("shop/prod", "spare", 0);
  await org.pass(2 * HOUR);
  org.pendra.setWorkerStatus(org.workerOf(sick), "unhealthy");
  org.pendra.playTraffic({ busySlots: 5.5, backfill: true });
  return org;
}
const samples = (text, name) => text.split("\n").filter((line) => line.startsWith(`pendra_${name}`));

test("each fleet has its size, bounds and serving members, and a scaled one its load", async () => {
  const status = await statusOf(await withFleets());
  expect(status.fleets).toMatchObject([
    { name: "chat", size: 2, serving: 2, min: 1, max: 8, load: expect.closeTo(5.5, 0) },
    { name: "embed", size: 2, serving: 1, min: 2, max: 2, load: null },
    { name: "spare", size: 0, serving: 0, min: 0, max: 0 },
  ]);
  expect(describeStatus(status, true)).toMatch(
    /chat in shop\/prod: 2 of 2 serving, bounds 1 to 8, 5\.\d slots busy. The next up makes it 3./,
  );

  const text = await asMetrics(status, 1000);
  expect(samples(text, "fleet_serving_members")).toEqual([
    'pendra_fleet_serving_members{stack="shop/prod",fleet="chat"} 2',
    'pendra_fleet_serving_members{stack="shop/prod",fleet="embed"} 1',
    'pendra_fleet_serving_members{stack="shop/prod",fleet="spare"} 0',
  ]);
  expect(samples(text, "gpu_slots")[0]).toMatch(
    /{stack="shop\/prod",fleet="chat",resource="chat-0",rental_id=".+"} 4/,
  );
  expect(samples(text, "problems")).toEqual(
    expect.arrayContaining(['pendra_problems{kind="health"} 1', 'pendra_problems{kind="orphan"} 0']),
  );
  expect(samples(text, "month_budget")).toEqual([]);
});

test("a GPU that two members share counts once as serving, and sick members are replaced in one up", async () => {
  const org = organisation();
  const [first, second, third] = org.fleet("shop/prod", "chat", 3);
  await org.pass(HOUR);
  org.pendra.stop(first.id);
  first.id = third.id;
  org.pendra.setWorkerStatus(org.workerOf(second), "unhealthy");
  const { fleets, problems } = await statusOf(org);
  expect(fleets).toMatchObject([{ size: 3, serving: 1 }]);
  expect(problems.find(({ kind }) => kind === "health").detail).toContain("for each other sick member");
});

test("a failed read is a metric, and what needed it has no sample", async () => {
  const org = await withFleets();
  org.pendra.inject({ on: WORKERS, times: Infinity }, { on: INFLIGHT, times: Infinity });
  org.pendra.rent(L4);
  org.stack("shop/torn").failure = "The stack shop/torn can't be read.";
  const status = await statusOf(org);
  expect(status.problems.map(({ kind }) => kind)).toEqual(Array(3).fill("unreadable"));
  expect(status.gpus.at(-1).ownership).toBe("unknown");

  const text = await asMetrics(status, 1000);
  expect(
    samples(text, "read_success")
      .map((line) => line.at(-1))
      .join(""),
  ).toBe("1000");
  expect(text).not.toMatch(/_slots|_requests|serving_members.*chat|kind="orphan"/);
  expect(samples(text, "gpu_hourly_price_gbp")).toHaveLength(5);
  expect(samples(await asMetrics(undefined, 1000), "")).toEqual([
    "pendra_read_timestamp_seconds 1",
    ...["rentals", "stacks", "workers", "usage"].map((source) => `pendra_read_success{source="${source}"} 0`),
  ]);
});
