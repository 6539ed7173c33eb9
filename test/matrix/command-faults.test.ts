import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SIMULATOR_KEY } from "../../provider/testing";
import { cli, cliJson, seedStack, shell, stateFileOf } from "../support/cli";
import { AUDIT, DELETE, L4 } from "../support/pendra";
import { newSimulator, Stack } from "../support/stack";

const DAY = 86_400_000;
const REPORT = ["report", "--state", "dev.json", "--ledger", "gpus.jsonl"];
const containing = (text) => expect.stringContaining(text);

/** A project whose stack `dev` has GPUs that have run for a while. */
async function deployed(names, args) {
  const simulator = await newSimulator({ boot: { phases: [], download: [] } });
  const project = new Stack(simulator);
  await project.init();
  const ids = seedStack(project, "dev", names, args);
  simulator.advance(60_000);
  const read = (file) => readFileSync(join(project.folder, file), "utf8");
  return { simulator, project, ids, read };
}
const members = (count) => Array.from({ length: count }, (_, index) => `chat-${index}`);

test("a write that doesn't fit is an error, and leaves each file as it was", async () => {
  const { project, simulator, read } = await deployed(members(10));
  // With a limit on a file's size, a write is cut short as it is on a full disk.
  const cramped = (line) => shell(project, `ulimit -f 1; node --require ./no-signal.js $CLI ${line}`);
  project.write("no-signal.js", 'process.on("SIGXFSZ", () => {});');
  const tooLarge = { code: 2, output: expect.stringMatching(/error: Couldn't write .*EFBIG/) };
  await cli(project, REPORT);
  await cli(project, ["save-catalogue"]);
  const files = () => ["gpus.jsonl", "pendra/catalogue.json", "pendra/models.json"].map(read);
  const before = files();
  simulator.advance(60_000);
  simulator.catalogue.splice(1);

  expect(await cramped(REPORT.join(" "))).toMatchObject(tooLarge);
  expect(await cramped("save-catalogue")).toMatchObject(tooLarge);
  expect(files()).toEqual(before);
  expect(await cramped("report --state dev.json --csv > gpus.csv")).toMatchObject(tooLarge);

  project.write(
    "rent.mjs",
    `for (const key of "abcd") await fetch(process.env.PENDRA_BASE_URL + "/compute/instances", {
      method: "POST", headers: { authorization: "Bearer " + key }, body: '{"gpu_model_id":"gpu_l4_24","tier_id":"global"}' });`,
  );
  expect(await cramped("simulate -- node rent.mjs")).toMatchObject(tooLarge);
  expect(JSON.parse(read(".pendra-simulator.json"))).toHaveProperty("simulatedRentals");
  expect(readdirSync(project.folder, { recursive: true }).filter((file) => file.endsWith(".tmp"))).toEqual(
    [],
  );
});

test("output to a full device is an error, and a reader that leaves isn't", async () => {
  const { project } = await deployed(members(300));
  for (const line of ["status --state dev.json", "--help"]) {
    expect(await shell(project, `node $CLI ${line} > /dev/full`)).toMatchObject({
      code: 2,
      output: expect.stringMatching(/^error: Couldn't write the output: ENOSPC.*\n$/),
    });
  }
  expect(await shell(project, "node $CLI status --state dev.json --json | head -1")).toMatchObject({
    code: 0,
    output: "{\n",
  });
});

test.each([{ status: 500 }, { status: 409 }, { status: 200, body: "null" }])(
  "an audit record that answers %j costs only itself",
  async (fault) => {
    const { project, simulator, ids, read } = await deployed(members(2));
    const answer = simulator.answer.bind(simulator);
    simulator.answer = (request) => {
      if (request.url.endsWith(`${ids[0]}/audit`)) simulator.inject({ on: AUDIT, ...fault });
      return answer(request);
    };
    const { code, stdout } = await cli(project, [...REPORT, "--csv"]);
    expect(code).toBe(1);
    expect(stdout.split("\n").map((row) => row.includes(`audit record of rental ${ids[0]}`))).toEqual([
      false,
      true,
      false,
      false,
      false,
    ]);
    const lines = read("gpus.jsonl")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.map(({ kind, placement }) => `${kind} ${placement?.region}`)).toEqual([
      "bill undefined",
      "rental undefined",
      "rental uk-london",
    ]);
  },
);

test("a ledger refuses another organisation's key, and a month that it left early says so in every form", async () => {
  const { project, simulator, read } = await deployed(["chat"]);
  const today = new Date(simulator.now());
  simulator.advance(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1, 11, 12) - simulator.now());
  const month = new Date(simulator.now()).toISOString().slice(0, 7);
  expect(await cliJson(project, ...REPORT)).toMatchObject({ code: 0, json: { caveats: [] } });
  const before = read("gpus.jsonl");

  simulator.keys.pdr_sk_theirs = { organisation: "theirs" };
  simulator.rent({ ...L4, organisation: "theirs" });
  project.env.PENDRA_API_KEY = "pdr_sk_theirs";
  expect(await cli(project, REPORT)).toMatchObject({ code: 2, output: containing("another organisation's") });
  expect(read("gpus.jsonl")).toBe(before);

  project.env.PENDRA_API_KEY = SIMULATOR_KEY;
  simulator.advance(30 * DAY);
  const [date, caveat] = [`${month}-11T12:00`, `The bill for ${month} is incomplete`];
  expect(await cliJson(project, ...REPORT, "--month", month)).toMatchObject({
    code: 1,
    json: { asOf: containing(date), caveats: [containing(caveat)] },
  });
  for (const form of [[], ["--csv"]]) {
    const { stdout } = await cli(project, [...REPORT, "--month", month, ...form]);
    expect(stdout).toMatch(new RegExp(`${date}[^]*${caveat}`));
  }
});

test("report --require names each worker whose placement differs or is unknown", async () => {
  const { project, simulator } = await deployed(["home"]);
  simulator.rent({ ...L4, tierId: "global", name: "abroad" });
  simulator.advance(60_000);
  const [home, abroad] = simulator.ledger().map(({ workerId }) => workerId);
  simulator.logRequests(abroad, 2);
  simulator.advance(2 * DAY);
  simulator.logRequests(home, 5);
  simulator.logRequests(home, 1, "no-such-model", { worker_id: null, status_code: 404 });
  const report = ["report", "--state", "dev.json", "--require", " delivered_tier_id = UK_region "];
  expect(await cli(project, [...report, "--days", "1"])).toMatchObject({
    code: 0,
    stdout: containing("Requests in Pendra's log: 5. Each ran where --require allows."),
  });
  expect((await cli(project, [...report, "--require", "delivered_tier_id=global"])).code).toBe(0);
  expect((await cli(project, [...report, "--days", "1", "--require", "operator.domicil=GB"])).code).toBe(1);

  simulator.logRequests("wrk-office", 3);
  simulator.logRequests(home, 1, "qwen3.5:4b", { worker_id: null });
  expect(await cliJson(project, ...report)).toMatchObject({
    code: 1,
    json: {
      breaches: [
        { workerId: null, requests: 1, why: containing("unknown") },
        { workerId: "wrk-office", requests: 3, why: containing("unknown") },
        { workerId: abroad, workerName: "abroad", requests: 2, why: containing('= "global"') },
      ],
    },
  });
  const month = new Date(simulator.now()).toISOString().slice(0, 7);
  expect(await cli(project, [...report, "--month", month, "--csv"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/\nworker,,,,wrk-office,.*ran 3 of the requests/),
  });

  simulator.keys[SIMULATOR_KEY] = { permissions: ["gpu_rental"] };
  expect(await cli(project, report)).toMatchObject({
    code: 2,
    output: containing("--require can't be checked"),
  });
});

test("report counts a million requests in 64 MiB of heap", async () => {
  const { project, simulator } = await deployed(["chat"]);
  const [{ workerId }] = simulator.ledger();
  const created_at = new Date(simulator.now()).toISOString();
  const answer = simulator.answer.bind(simulator);
  simulator.answer = (request) => {
    const offset = Number(/usage\/logs.*offset=(\d+)/.exec(request.url)?.[1]);
    const row = (_, index) => ({
      id: `${offset + index}`.padStart(36, "0"),
      created_at,
      worker_id: workerId,
    });
    if (offset < 1e6)
      simulator.inject({ on: "GET /usage/logs", status: 200, body: Array.from({ length: 1000 }, row) });
    return answer(request);
  };
  const { stdout } = await shell(project, "node --max-old-space-size=64 $CLI report --state dev.json --json");
  expect(JSON.parse(stdout).rows[0].requests).toBe(1e6);
});

test("stop takes a name as status shows it, and refuses one that fits several", async () => {
  const { project, simulator, ids } = await deployed(members(5));
  const [production] = seedStack(project, "prod", ["chat-0"]);
  simulator.advance(60_000);
  const stop = (...args) => cli(project, ["stop", "--yes", ...args]);

  expect(await stop("--all", "chat-0", "chat-9", " Chat-1 ")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      new RegExp(
        `several GPUs.*${ids[0]}.*${production}.*\\n.*no live GPU.*\\nRental ${ids[1]} \\(Chat-1\\) is stopped`,
      ),
    ),
  });
  expect((await stop("test-dev-chat-2-00000002", "…chat-3-00000003", "test/dev/chat-4", "chat-0")).code).toBe(
    0,
  );
  expect(simulator.billing()).toMatchObject([{ id: production }]);
});

test("with --all, a stack that is removed meanwhile is skipped", async () => {
  const { project, simulator } = await deployed(["chat"], { expireAfter: "5s" });
  seedStack(project, "gone", []);
  // Pulumi itself, with a `stack rm` just after each listing.
  project.write(
    "bin/pulumi",
    `#!/bin/sh\nPATH="${project.env.PATH}" pulumi "$@"; code=$?\n[ "$2" = ls ] && rm -f ${stateFileOf("gone")}\nexit $code\n`,
  );
  chmodSync(join(project.folder, "bin/pulumi"), 0o755);
  project.env.PATH = `${join(project.folder, "bin")}:${project.env.PATH}`;
  expect((await cli(project, ["reap", "--all", "--yes"])).code).toBe(0);
  expect(simulator.billing()).toEqual([]);
});

test("with --all, a damaged state is named, the rest is shown, and no GPU that it may hold is stopped", async () => {
  const { project, simulator, ids } = await deployed(["chat"], { expireAfter: "5s" });
  const [held] = seedStack(project, "torn", ["chat"]);
  project.write(stateFileOf("torn"), '{"version":3,"check');
  simulator.advance(60_000);
  const named = expect.stringMatching(/organization\/test\/torn can't be read.*--stack/);

  expect(await cliJson(project, "orphans", "--all")).toMatchObject({
    code: 1,
    json: { orphans: [], inDoubt: [{ id: held }], caveats: [named] },
  });
  expect(await cliJson(project, "report", "--all")).toMatchObject({
    code: 1,
    json: { caveats: [named], rows: [{ rentalId: ids[0], stack: "test/dev" }, { rentalId: held }, {}] },
  });
  expect(await cli(project, ["stop", "--all", "--yes", "chat"])).toMatchObject({ code: 1, output: named });
  expect(await cliJson(project, "status", "--all")).toMatchObject({
    code: 1,
    json: { gpus: [{ ownership: "held" }, { ownership: "unknown" }], unread: ["stacks"] },
  });
  expect(await cliJson(project, "reap", "--all", "--yes")).toMatchObject({
    code: 1,
    json: { expired: [], inDoubt: [{ id: ids[0] }], caveats: [named] },
  });
  expect(await cli(project, ["recover", "--all", "--yes"])).toMatchObject({ code: 1, stdout: named });
  expect(simulator.received(DELETE)).toEqual([]);
  expect((await cli(project, ["reap", "--stack", "dev", "--yes"])).code).toBe(0);
  expect(simulator.billing()).toMatchObject([{ id: held }]);
});

test("recover needs no key for a clean stack", async () => {
  const { project } = await deployed(["chat"]);
  project.env.PENDRA_API_KEY = "";
  expect(await cli(project, ["recover"])).toMatchObject({
    code: 0,
    stdout: containing("Nothing to recover"),
  });
});

test("status looks in the other stacks before it calls a GPU an orphan, and leaves them their problems", async () => {
  const { project, simulator } = await deployed(["chat"]);
  seedStack(project, "prod", ["chat"]);
  simulator.advance(60_000);
  simulator.setWorkerStatus(simulator.ledger()[1].workerId, "offline");
  expect(await cliJson(project, "status")).toMatchObject({
    code: 0,
    json: { gpus: [{ stack: "test/dev" }, { stack: "test/prod", health: "offline" }] },
  });
  const rentalId = simulator.rent(L4);
  expect(await cliJson(project, "status")).toMatchObject({
    code: 1,
    json: { problems: [{ kind: "orphan", rentalId }] },
  });
});
