import { hasStatus } from "../../api/errors";
import { DAY, HOUR } from "../../base/clock";
import { attempt, PendraError, unlessFailed } from "../../base/errors";
import { sentences } from "../../base/text";
import { endOfMonth } from "../../core/bill";
import { type CommandResult, connect } from "../command";
import { mergeIntoFile, readLedger } from "../ledger/file";
import { Ledger, type RentalLine } from "../ledger/format";
import { observe } from "../ledger/observe";
import { asCsv, asRecord, asText, type Report, type Row } from "../ledger/print";
import { countRequests, findBreaches, type WorkerUse } from "../ledger/requests";
import { type Statement, statementOf } from "../ledger/statement";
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
  const start = `${bill.month}-01T00:00:00Z`;
  const end = endOfMonth(Date.parse(start));
  const unseenMs = isCurrent ? 0 : end - Date.parse(bill.seenAt);
  const unseen = `it was last seen ${Math.ceil(unseenMs / HOUR)} h before the month's end`;
  if (unseenMs > 0) caveats.push({ text: `The bill for ${bill.month} is incomplete: ${unseen}.` });
  // A nightly merge always misses a few hours.
  needsPerson ||= unseenMs > DAY;

  // An earlier month means reading the log all the way back to it, so that is done only for a requirement.
  const from = month ? Date.parse(start) : connection.serverNow() - days * DAY;
  const counted =
    month && !required ? undefined : await attempt(countRequests(connection, from, month ? end : Infinity));
  if (counted instanceof PendraError) {
    if (required) throw new PendraError(`--require can't be checked. ${counted.message}`);
    const why = hasStatus(counted, 403) ? "This key lacks usage:read." : counted.message;
    caveats.push({ text: `Requests aren't counted. ${why}` });
    needsPerson ||= !hasStatus(counted, 403);
  }
  const uses = unlessFailed(counted);
  const breaches = required && findBreaches(uses ?? [], [...ledger.rentals.values()], required);
  for (const { workerId, workerName, requests, why } of breaches ?? []) {
    const worker = workerId
      ? sentences("Worker", workerId, workerName && `(${workerName})`)
      : "An unnamed worker";
    caveats.push({ text: `${worker} ran ${requests} of the requests, and ${why}.`, workerId });
  }

  const report: Report = {
    periodStart: isCurrent ? periodStart : start,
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
  const requestsOf = ({ workerId, startedAt }: RentalLine): number | null =>
    uses && (workerId || !startedAt) ? (counts.get(workerId ?? "") ?? 0) : null;
  const others = uses?.filter(({ workerId }) => !workerId || !rented.has(workerId)) ?? [];
  return [
    ...rentals.map((line) => ({ ...line, requests: requestsOf(line) })),
    ...others.map((use): Row => ({ kind: "worker", ...use, costGbp: 0 })),
    { kind: "unattributed", costGbp: unattributedGbp },
  ];
}
