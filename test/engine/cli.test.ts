import { expect, test } from "vitest";
import { SIMULATOR_KEY } from "../../provider/testing";
import { cli, CLI, cliJson } from "../support/cli";
import { CATALOGUE, DELETE, L4, LIST, SPEND } from "../support/pendra";
import { newSimulator, newStack, RENTAL, servingStack, Stack, until, urnOf } from "../support/stack";

const stateOf = (...ids) =>
  JSON.stringify(
    {
      version: 3,
      deployment: { manifest: {}, resources: ids.map((id) => ({ urn: urnOf("gpu"), type: RENTAL, id })) },
    },
    null,
    2,
  );

/** A folder with no stack, and rentals that have run for a simulated while. */
async function withRentals(count, options) {
  const simulator = await newSimulator(options);
  const ids = Array.from({ length: count }, () => simulator.rent(L4));
  simulator.advance(10_000);
  return { simulator, ids, folder: new Stack(simulator) };
}

test("orphans reads the current stack or named ones, and stops nothing", async () => {
  const { stack, simulator } = await servingStack();
  expect(await cli(stack, ["orphans"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("No orphans"),
  });

  const orphan = simulator.rent(L4);
  simulator.stop(simulator.rent(L4));
  const { code, stdout } = await cli(stack, ["orphans", "--stack", "dev"]);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    new RegExp(`${orphan} .* £1.15\\n\\nIn none of the given stacks: 1, costing £1.15 an hour`),
  );
  expect(stdout).toContain("It may be another team's");
  expect(stdout).not.toContain("pulumi-pendra stop");

  expect(await cli(stack, ["orphans", "--stack", "dev", "--stack", "nowhere"])).toMatchObject({
    code: 2,
    stdout: "",
  });
  await stack.run("pulumi", "stack", "export", "--file", "dev.json");
  await stack.run("pulumi", "stack", "init", "never-deployed");
  const { json } = await cliJson(stack, "orphans", "--state", "dev.json", "--stack", "never-deployed");
  expect(json.orphans).toMatchObject([{ id: orphan }]);
  expect(simulator.received(DELETE)).toEqual([]);
});

test("orphans finds a rental that only the bill shows, across several state files as people save them", async () => {
  const { folder, ids } = await withRentals(4, { listLagMs: 60_000 });
  folder.write("bom.json", `\ufeff${stateOf(ids[0]).replaceAll("\n", "\r\n")}`);
  folder.write("powershell.json", Buffer.from(`\ufeff${stateOf(ids[1])}\r\n`, "utf16le"));
  folder.write("big-endian.json", Buffer.from(`\ufeff${stateOf(ids[2])}`, "utf16le").swap16());
  const { code, json } = await cliJson(
    folder,
    "orphans",
    "--state",
    "bom.json",
    "--state",
    "powershell.json",
    "--state",
    "big-endian.json",
  );
  expect({ code, json }).toMatchObject({
    code: 1,
    json: { orphans: [{ id: ids[3] }], pricePerHourGbp: 1.15 },
  });
});

test.each([
  ["", "is empty"],
  [stateOf("id").slice(0, -9), "isn't valid JSON"],
  [`warning: a new version is available\n${stateOf("id")}`, "other output mixed in"],
  ['{ "workerId": "w" }', "isn't a Pulumi stack's state"],
  ['{ "version": 3, "deployment": {} }', "isn't a Pulumi stack's state"],
  ['{ "version": 3 }', "isn't a Pulumi stack's state"],
  ['{ "version": 3, "deployment": { "manifest": {}, "resources": [{}] } }', "isn't a Pulumi stack's state"],
  [undefined, "Couldn't read state.json"],
])("unreadable state file %# isn't taken for an empty stack", async (content, message) => {
  const { folder } = await withRentals(1);
  if (content !== undefined) folder.write("state.json", content);
  expect(await cli(folder, ["orphans", "--state", "state.json"])).toMatchObject({
    code: 2,
    stdout: "",
    output: expect.stringContaining(message),
  });
});

test("stop asks first, and goes on past an id that it can't stop", async () => {
  const { folder, simulator, ids } = await withRentals(3);
  for (const answer of ["n\n", undefined]) expect((await cli(folder, ["stop", ids[0]], answer)).code).toBe(1);
  expect(simulator.billing()).toHaveLength(3);

  expect((await cli(folder, ["stop", ids[0]], " Yes\r\n")).code).toBe(0);
  const { code, json } = await cliJson(
    folder,
    "stop",
    "--yes",
    "mistyped",
    ` ${ids[1].toUpperCase()}\r`,
    ids[0],
  );
  expect(code).toBe(1);
  expect(json).toMatchObject([
    { stopped: false, error: expect.stringContaining("no live GPU has that name") },
    { id: ids[1], stopped: true },
    { stopped: true },
  ]);
  expect(simulator.billing()).toMatchObject([{ id: ids[2] }]);
});

test("report accounts for the whole bill, and for every worker that served", async () => {
  const { folder, simulator, ids } = await withRentals(3);
  const [held, stopped] = simulator.ledger();
  simulator.stop(ids[1]);
  simulator.forget(ids[2]);
  simulator.logRequests("wrk-abroad", 7);
  simulator.advance(2 * 86_400_000);
  simulator.logRequests(held.workerId, 1500);
  simulator.logRequests("=cmd|calc\x1b[2J", 2);
  folder.write("state.json", stateOf(ids[0], ids[2]));
  const lines = [
    { rental_id: ids[0], status: "running", cost_gbp: 4.1 },
    { rental_id: ids[1], status: "stopped", cost_gbp: 0.2 },
  ];
  simulator.inject({
    on: SPEND,
    times: Infinity,
    status: 200,
    body: { month_to_date_gbp: 10, lines },
  });

  const { json } = await cliJson(folder, "report", "--state", "state.json", "--days", "1");
  expect(json.rows).toMatchObject([
    {
      rentalId: ids[0],
      stack: "test/dev",
      workerId: held.workerId,
      tierId: "uk_region",
      costGbp: 4.1,
      requests: 1500,
      placement: { region: "uk-london" },
    },
    {
      rentalId: ids[1],
      stack: null,
      workerId: stopped.workerId,
      status: "stopped",
      stoppedAt: expect.any(String),
      requests: 0,
    },
    { rentalId: ids[2], stack: "test/dev", status: "unknown to Pendra" },
    { kind: "worker", requests: 2 },
    { kind: "unattributed", costGbp: 5.7 },
  ]);

  const { stdout: csv } = await cli(folder, ["report", "--state", "state.json", "--csv"]);
  expect(csv).toContain("\nworker,,,,'=cmd|calc,'=cmd|calc,");
  expect(csv).toContain("wrk-abroad");

  simulator.keys[SIMULATOR_KEY] = { permissions: ["gpu_rental"] };
  const { code, output } = await cli(folder, ["report", "--state", "state.json"]);
  expect(code).toBe(0);
  expect(output).toMatch(/lacks usage:read[^]*\(unattributed\).*£5.70[^]*£10.00/);
});

test("doctor only reads, and tells what is wrong from what is merely missing", async () => {
  const { folder, simulator } = await withRentals(1);
  const healthy = await cli(folder, ["doctor"]);
  expect(healthy.code).toBe(0);
  expect(healthy.stdout).toContain('operator.domicile = "GB"');
  expect(healthy.stdout).toContain("Weaker tiers are still allowed: global");
  expect(healthy.stdout).not.toContain(SIMULATOR_KEY);
  expect(new Set(simulator.requests.map(({ route }) => route.split(" ")[0]))).toEqual(new Set(["GET"]));
  expect(new Set(simulator.requests.map(({ route }) => route)).size).toBe(15);

  simulator.keys[SIMULATOR_KEY] = { permissions: ["gpu_rental"] };
  simulator.inject({ on: LIST, status: 200, body: [{ id: "r", status: "stopped" }] });
  const { code, json } = await cliJson(folder, "doctor");
  expect(code).toBe(1);
  expect(json.filter(({ result }) => result === "fail").map(({ check }) => check)).toEqual(["recovery"]);
  expect(json).toContainEqual({
    check: "GET /workers",
    result: "note",
    detail: expect.stringContaining("workers:read"),
  });

  const tiers = [{ tier_id: "uk_region", price_per_hour_gbp: "on request" }];
  simulator.inject({ on: CATALOGUE, status: 200, body: [{ gpu_model_id: "gpu_l4_24", tiers }] });
  expect((await cliJson(folder, "doctor")).json).toContainEqual({
    check: "GET /compute/catalogue",
    result: "fail",
    detail: expect.stringContaining("count as missing: tiers.pricePerHourGbp."),
  });

  simulator.inject({ on: CATALOGUE, status: 401 });
  expect(await cli(folder, ["doctor"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("wrong or revoked"),
  });
});

test("simulate wraps commands, with a saved catalogue, and remembers rentals from one to the next", async () => {
  const { stack, simulator } = await newStack();
  const tiers = [{ tier_id: "uk_region", price_per_hour_gbp: 7.77 }];
  stack.write("catalogue.json", `\ufeff${JSON.stringify([{ gpu_model_id: "gpu_l4_24", tiers }])}`);
  const simulate = (...command) =>
    cli(stack.gpu(), ["simulate", "--speed", "1200", "--catalogue", "catalogue.json", "--", ...command]);

  expect(await simulate("pulumi", "up", "--yes", "--skip-preview")).toMatchObject({
    code: 0,
    output: expect.stringContaining("£7.77"),
  });
  const { apiOrigin } = stack.outputs();
  const second = await simulate(process.execPath, "--print", "process.env.PENDRA_BASE_URL");
  expect(second.stdout, "the stored URL outlives the run").toBe(`${apiOrigin}/api/v1\n`);
  stack.write("empty.json", stateOf());
  expect((await simulate(process.execPath, CLI, "orphans", "--state", "empty.json")).code).toBe(1);
  const offline = ["simulate", "--offline", stack.outputs().workerName, "--", process.execPath, "--version"];
  expect((await cli(stack, offline)).code).toBe(0);
  expect(await simulate(process.execPath, CLI, "status")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("offline"),
  });
  expect((await simulate("pulumi", "destroy", "--yes", "--skip-preview")).code).toBe(0);
  expect((await simulate(process.execPath, CLI, "orphans")).code).toBe(0);
  expect(simulator.requests).toEqual([]);
});

test("simulate alone serves until it is interrupted", async () => {
  const { folder } = await withRentals(0);
  const running = folder.start(process.execPath, [CLI, "simulate", "--no-save"]);
  await until(() => running.output.includes("PENDRA_RENT_INTERVAL_SECONDS=1\n"));
  const url = /PENDRA_BASE_URL=(http:\/\/127\.0\.0\.1:.*)/.exec(running.output)[1];
  expect((await fetch(`${url}/compute/models`, { headers: { authorization: "Bearer any" } })).status).toBe(
    200,
  );
  running.interrupt();
  expect((await running.finished).code).toBe(0);
});

test.each([
  [["--help"], 0, "Exit codes"],
  [["orphan"], 2, "Did you mean orphans?"],
  [["report", "--days", "0"], 2, "Give a number from 1 to 365"],
  [["report", "--csv", "--json"], 2, "cannot be used with"],
  [["report", "--month", "9/2026"], 2, "such as 2026-09"],
  [["status", "--all", "--stack", "dev"], 2, "cannot be used with"],
  [["recover", "--stack", " ", "--yes"], 2, "Give a stack's name"],
  [["simulate", "--save", "no-folder/rentals.json"], 2, "Couldn't write no-folder/rentals.json"],
  [["simulate", "--models", "package.json"], 2, "isn't a reply of GET /compute/models"],
  [["simulate", "--no-save", "--offline", "chat"], 2, "No running worker is named"],
  [["simulate", "--", "no-such-program"], 2, "Couldn't run no-such-program"],
])("%j exits with %i", async (args, code, message) => {
  const { folder } = await withRentals(0);
  expect(await cli(folder, args)).toMatchObject({ code, output: expect.stringContaining(message) });
});
