import { hasStatus } from "../../api/errors";
import { MINUTE } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { CommandResult } from "../exit-codes";
import { mergeIntoFile, readLedger } from "../ledger/file";
import { DAY_MS, Ledger } from "../ledger/format";
import { observe } from "../ledger/observe";
import { asCsv, asRecord, asText, type Report, type Row } from "../ledger/print";
import { countRequests, findBreaches, type WorkerUse } from "../ledger/requests";
import { type Statement, statementOf } from "../ledger/statement";
import { connect } from "../organisation/connect";
import { readStacks, type StackOptions } from "../stacks/read";
import { note } from "../terminal/output";

interface Options extends StackOptions {
  days: number;
  ledger?: string;
  month?: string;
  require?: [path: string, value: string][];
  csv?: boolean;
}

export async function run(options: Options): Promise<CommandResult> {
  const { ledger: file, month, days, require: required } = options;
  const connection = connect();
  let ledger = file === undefined ? new Ledger() : readLedger(file);
  const seen = await observe(connection, () => readStacks(options), ledger);
  const { bill: current, rentals, periodStart, caveats } = seen;
  if (file === undefined) ledger.merge([current, ...rentals]);
  else ledger = await mergeIntoFile(file, [current, ...rentals]);
  for (const { number, why } of ledger.damaged)
    caveats.push({ text: `Line ${number} of ${file} is damaged: ${why}. It was kept, and isn't counted.` });
  let needsPerson = caveats.length > 0;

  const statement = statementOf(ledger, month ?? current.month, month ? "that month" : "every rental");
  const { bill } = statement;
  const isCurrent = bill.month === current.month;
  const start = new Date(`${bill.month}-01T00:00:00Z`);
  const end = Date.UTC(start.getUTCFullYear(), start.getUTCMonth() + 1);
  const unseenMs = isCurrent ? 0 : end - Date.parse(bill.seenAt);
  const unseen = `it was last seen ${Math.ceil(unseenMs / (60 * MINUTE))} h before the month's end`;
  if (unseenMs > 0) caveats.push({ text: `The bill for ${bill.month} is incomplete: ${unseen}.` });
  // A nightly merge always misses a few hours.
  needsPerson ||= unseenMs > DAY_MS;

  // An earlier month means reading the log all the way back to it, so that is done only for a requirement.
  const from = month ? start.getTime() : connection.client.serverNow() - days * DAY_MS;
  const counted =
    month && !required ? undefined : await attempt(countRequests(connection, from, month ? end : Infinity));
  if (counted instanceof PendraError) {
    if (required) throw new PendraError(`--require can't be checked. ${counted.message}`);
    const why = hasStatus(counted, 403) ? "This key lacks usage:read." : counted.message;
    caveats.push({ text: `Requests aren't counted. ${why}` });
    needsPerson ||= !hasStatus(counted, 403);
  }
  const uses = counted instanceof PendraError ? undefined : counted;
  const breaches = required && findBreaches(uses ?? [], [...ledger.rentals.values()], required);
  for (const { workerId, workerName, requests, why } of breaches ?? []) {
    const worker = workerId
      ? `Worker ${workerId}${workerName ? ` (${workerName})` : ""}`
      : "An unnamed worker";
    caveats.push({ text: `${worker} ran ${requests} of the requests, and ${why}.`, workerId });
  }

  const report: Report = {
    periodStart: isCurrent ? periodStart : `${bill.month}-01T00:00:00Z`,
    asOf: bill.seenAt,
    monthToDateGbp: bill.totalGbp,
    requestDays: uses && !month ? days : null,
    rows: rowsOf(statement, uses),
    byStack: statement.byStack,
    breaches: breaches ?? null,
    caveats,
  };
  // A scheduled merge throws its output away, and must still say why it exits with 1.
  if (!process.stdout.isTTY) for (const { text } of caveats) note(text);
  return {
    json: { ...report, rows: report.rows.map(asRecord), caveats: caveats.map(({ text }) => text) },
    text: () => (options.csv ? asCsv(report) : asText(report, month)),
    needsPerson: needsPerson || Boolean(breaches?.length),
  };
}

function rowsOf({ rentals, unattributedGbp }: Statement, uses: WorkerUse[] | undefined): Row[] {
  const counts = new Map(uses?.map(({ workerId, requests }) => [workerId, requests]));
  const rented = new Set(rentals.map(({ workerId }) => workerId ?? ""));
  return [
    ...rentals.map((line) => ({
      ...line,
      requests: uses && (line.workerId || !line.startedAt) ? (counts.get(line.workerId ?? "") ?? 0) : null,
    })),
    ...(uses ?? []).flatMap((use): Row[] =>
      use.workerId && rented.has(use.workerId) ? [] : [{ kind: "worker", ...use, costGbp: 0 }],
    ),
    { kind: "unattributed", costGbp: unattributedGbp },
  ];
}
