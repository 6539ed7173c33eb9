import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mergeIntoFile, readLedger } from "../../provider/cli/ledger/file";
import { Ledger, parseLedger } from "../../provider/cli/ledger/format";
import { observe } from "../../provider/cli/ledger/observe";
import { statementOf } from "../../provider/cli/ledger/statement";
import { Owners } from "../../provider/cli/stacks/owners";
import { seededRandom } from "../../scripts/virtual-clock";
import { HOUR, organisation } from "../support/organisation";
import { AUDIT, LIST } from "../support/pendra";

const FIXTURE = readFileSync(join(__dirname, "../fixtures/ledger/1/ledger.jsonl"), "utf8");
const bill = (month, totalGbp, seenAt = "2026-12-01T00:00:00Z") => ({
  formatVersion: 1,
  seenAt,
  kind: "bill",
  month,
  totalGbp,
});

function fileWith(content) {
  const folder = mkdtempSync(join(tmpdir(), "pendra-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "ledger.jsonl"), content);
  return join(folder, "ledger.jsonl");
}

async function look(org, ledger) {
  const seen = await org.run((connection, stacks) => observe(connection, stacks, ledger));
  return [seen.bill, ...seen.rentals];
}

test.each([1, 2])("a quarter, merged each night, gives every pound its stack (seed %i)", async (seed) => {
  const random = seededRandom(seed);
  const org = organisation();
  const truth = new Map();
  const rent = (stack, resource, args) => {
    org.pendra.nextBoot({ placement: { rack: `rack-${truth.size}` } });
    const entry = org.rent(stack, resource, args);
    truth.set(entry.id, { stack, resource, placement: { rack: `rack-${truth.size}` } });
    return entry;
  };
  let core = [0, 1].map((index) => rent("shop/prod", `chat-api-${index}`));
  const [firstGpu] = core;
  rent("shop/prod-eu", "chat", { name: "Europe" });
  let text = "";
  const bills = new Map();
  const counts = { rollouts: 0, destroyed: 0 };

  for (let day = 0; day < 92; day++) {
    // These GPUs come and go between two merges, so no state that the ledger sees ever holds them.
    const daytime = Array.from({ length: Math.floor(random() * 3) }, (_, index) =>
      rent("shop/prod", `chat-api-${index + 2}`),
    );
    const trial = random() < 0.3 ? `lab/pr-${day}` : undefined;
    if (trial) daytime.push(rent(trial, "gpu", { tierId: "global" }));
    if (random() < 0.15) {
      const old = core;
      core = [0, 1].map((index) => rent("shop/prod", `chat-api-${index}`, { gpuModelId: "gpu_l40s_48" }));
      daytime.push(...old);
      counts.rollouts++;
    }
    await org.pass(4 * HOUR);
    daytime.forEach(org.remove);
    await org.pass(4 * HOUR);

    const ledger = parseLedger(text, "ledger");
    const lines = await look(org, ledger);
    ledger.merge(lines);
    text = ledger.toString();
    expect(ledger.merge(lines)).toBe(false);
    const reply = org.pendra.answer({
      method: "GET",
      url: "/api/v1/compute/spend",
      headers: { authorization: "Bearer pdr_sk_simulator" },
    });
    const spend = JSON.parse(reply.body);
    bills.set(spend.period_start.slice(0, 7), spend.month_to_date_gbp);

    if (trial && org.stacks.delete(trial)) counts.destroyed++;
    // Pendra doesn't say how long it remembers a stopped rental.
    for (const { id, stoppedAt } of org.pendra.ledger())
      if (org.clock.now() - stoppedAt > 32 * 24 * HOUR) org.pendra.forget(id);
    await org.pass(16 * HOUR);
  }

  const ledger = parseLedger(text, "ledger");
  expect(Math.min(counts.rollouts, counts.destroyed)).toBeGreaterThan(5);
  expect([...bills.keys()]).toEqual(["2026-09", "2026-10", "2026-11", "2026-12"]);
  for (const [month, totalGbp] of bills) {
    const { byStack, unattributedGbp } = statementOf(ledger, month, "that month");
    expect(unattributedGbp).toBe(0);
    expect(byStack.map(({ stack }) => stack)).not.toContain(null);
    expect(byStack.reduce((sum, { costGbp }) => sum + costGbp, 0)).toBeCloseTo(totalGbp, 6);
  }
  expect(ledger.rentals.size).toBe(truth.size);
  for (const [id, facts] of truth) expect(ledger.rentals.get(id)).toMatchObject(facts);
  expect(org.pendra.records[0]).toMatchObject({ id: firstGpu.id, forgotten: true });
  expect(org.pendra.received("GET /compute/instances/{id}/audit")).toHaveLength(truth.size);
});

test("a rental that moves leaves its earlier months with its earlier stack", async () => {
  const org = organisation();
  const gpu = org.rent("shop/dev", "gpu");
  const ledger = new Ledger();
  await org.pass(HOUR);
  ledger.merge(await look(org, ledger));
  org.forget(gpu);
  org.stack("shop/prod").resources.push({ ...gpu, urn: org.urn("shop/prod", "gpu") });
  await org.pass(25 * 24 * HOUR);
  ledger.merge(await look(org, ledger));
  expect(
    ["2026-09", "2026-10"].map((month) => statementOf(ledger, month, "that month").byStack[0].stack),
  ).toEqual(["shop/dev", "shop/prod"]);
  expect(() => statementOf(ledger, "2026-08", "that month")).toThrow("only for 2026-09, 2026-10");
});

test.each([
  ["shop-prod-gpu-0a0b0c0d", "shop/prod"],
  ["shop-prod-chat-api-7-0a0b0c0d", "shop/prod"],
  ["any name-00000001", "shop/prod"],
  ["shop-prod-gpu", undefined],
  ["shop-prod-eu-gpu-0a0b0c0d", undefined],
  ["a-b-c-gpu-0a0b0c0d", undefined],
])("the worker's name %s shows the stack %s", (name, stack) => {
  const org = organisation();
  org.rent("shop/prod", "chat-api-0");
  ["a-b/c", "a/b-c"].forEach(org.stack);
  expect(new Owners([...org.stacks.values()]).shownBy(name)?.stack).toBe(stack);
});

test.each([
  ["as written", FIXTURE],
  ["with a BOM and CRLF", `\ufeff${FIXTURE.replaceAll("\n", "\r\n")}`],
  ["in UTF-16", Buffer.from(`\ufeff${FIXTURE}`, "utf16le")],
  ["joined to itself", `${FIXTURE}\n\ufeff${FIXTURE.trim()}`],
])("a ledger of format 1 is read and kept %s", async (_, content) => {
  const file = fileWith(content);
  expect(statementOf(readLedger(file), "2026-09", "that month").byStack).toEqual([
    { stack: "shop/prod", costGbp: 55.2 },
    { stack: "lab/pr-7", costGbp: 4.2 },
    { stack: null, costGbp: 1.15 },
  ]);
  await mergeIntoFile(file, [bill("2026-12", 1)]);
  expect(readFileSync(file, "utf8")).toBe(`${FIXTURE}${JSON.stringify(bill("2026-12", 1))}\n`);
});

test("a damaged line is named and kept, and so is a field of the user's own", async () => {
  const own = JSON.stringify({ ...bill("2026-11", 1), invoice: "A-17" });
  const file = fileWith(`${own}\n{"kind":"rent\n{"formatVersion":1,"kind":"bill"}`);
  const { damaged } = await mergeIntoFile(file, [bill("2026-11", 2)]);
  expect(damaged).toMatchObject([
    { number: 2, why: "it isn't JSON" },
    { number: 3, why: "its seenAt can't be read" },
  ]);
  expect(readFileSync(file, "utf8")).toBe(
    `${own.replace(':1,"invoice', ':2,"invoice')}\n{"kind":"rent\n{"formatVersion":1,"kind":"bill"}\n`,
  );
});

test.each([
  ["isn't a ledger", '{\n  "name": "shop"\n}\n'],
  ["Line 6 .* newer pulumi-pendra", `${FIXTURE}{"formatVersion":2}\n`],
  ["Line 6 .* Save it as UTF-8", Buffer.from(`${FIXTURE}{"note":"£5"}\n`, "latin1")],
])("a file is left untouched when the error is: %s", async (message, content) => {
  const file = fileWith(content);
  await expect(mergeIntoFile(file, [bill("2026-12", 1)])).rejects.toThrow(new RegExp(message));
  expect(readFileSync(file)).toEqual(Buffer.from(content));
});

test("writers at once lose nothing, also after one was killed holding the lock", async () => {
  const file = fileWith("");
  mkdirSync(`${file}.lock`);
  utimesSync(`${file}.lock`, 0, 0);
  await mergeIntoFile(file, [bill("2026-01", 9, "2026-01-09T00:00:00Z")]);
  const late = bill("2026-01", 8, "2026-01-08T00:00:00Z");
  await Promise.all(
    [2, 3, 4, 5, 6].map((month) => mergeIntoFile(file, [late, bill(`2026-0${month}`, month)])),
  );
  expect([...readLedger(file).bills.values()].map(({ totalGbp }) => totalGbp).sort()).toEqual([
    2, 3, 4, 5, 6, 9,
  ]);
});

test("an audit record that fails is asked for again, also once its rental has stopped", async () => {
  const org = organisation();
  const gpu = org.rent("shop/prod", "gpu");
  await org.pass(HOUR);
  org.remove(gpu);
  const ledger = new Ledger();
  org.pendra.inject({ on: AUDIT, times: Infinity });
  ledger.merge(await look(org, ledger));
  expect(ledger.rentals.get(gpu.id)).not.toHaveProperty("placement");
  org.pendra.clearFaults();
  ledger.merge(await look(org, ledger));
  expect(ledger.rentals.get(gpu.id)).toMatchObject({ placement: { region: "uk-london" } });
});

test("a ledger is its organisation's under any key, and no other's, whether or not it records a key", async () => {
  const [ours, theirs] = [organisation(), organisation()];
  const [gpu] = [ours.rent("shop/prod", "gpu"), theirs.rent("lab/dev", "gpu")];
  await Promise.all([ours.pass(HOUR), theirs.pass(HOUR)]);
  ours.remove(gpu);
  const withKey = ([bill, ...rentals], keyFingerprint) => [{ ...bill, keyFingerprint }, ...rentals];
  const [recent, released] = [new Ledger(), new Ledger()];
  recent.merge(withKey(await look(ours, recent), "first"));
  released.merge(withKey(await look(ours, released), undefined));
  const isForeign = async (org, key) => [
    recent.isForeign(withKey(await look(org, recent), key)),
    released.isForeign(withKey(await look(org, released), key)),
  ];
  expect(await isForeign(theirs, "second")).toEqual([true, true]);

  // In the next month, the rental is on no bill and in no list.
  await Promise.all([ours.pass(25 * 24 * HOUR), theirs.pass(25 * 24 * HOUR)]);
  ours.pendra.inject({ on: LIST, times: Infinity, status: 200, body: [] });
  expect(await isForeign(ours, "rotated")).toEqual([false, false]);
  expect(await isForeign(theirs, "second")).toEqual([true, true]);

  await ours.pass(60 * 24 * HOUR);
  ours.pendra.forget(gpu.id);
  expect(await isForeign(ours, "first")).toEqual([false, false]);
});

test("a cost that no bill showed is unknown, and one of another month is nothing", () => {
  const rental = (rentalId, startedAt, stoppedAt) => ({
    ...bill(),
    kind: "rental",
    rentalId,
    startedAt,
    stoppedAt,
    charges: {},
  });
  const ledger = new Ledger();
  ledger.merge([
    bill("2026-11", 5),
    rental("then", "2026-10-30T00:00:00Z", "2026-11-02T00:00:00Z"),
    rental("before", "2026-10-01T00:00:00Z", "2026-10-02T00:00:00Z"),
    rental("never started"),
  ]);
  expect(statementOf(ledger, "2026-11", "every rental").rentals.map(({ costGbp }) => costGbp)).toEqual([
    null,
    0,
    0,
  ]);
});

test("a merge keeps the file's mode, and a link to it", async () => {
  const file = fileWith(FIXTURE);
  chmodSync(file, 0o660);
  symlinkSync(file, `${file}.link`);
  await mergeIntoFile(`${file}.link`, [bill("2026-12", 1)]);
  expect(readFileSync(file, "utf8")).toContain('"2026-12"');
  expect(statSync(file).mode & 0o777).toBe(0o660);
});
