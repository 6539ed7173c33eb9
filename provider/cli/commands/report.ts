import type { Placement } from "../../api/schemas/compute";
import { pounds } from "../../base/money";
import { fieldsOf } from "../../core/limits/limits";
import { EXIT } from "../exit-codes";
import { mergeIntoFile, readLedger } from "../ledger/file";
import { Ledger } from "../ledger/format";
import { observe } from "../ledger/observe";
import { type Statement, statementOf } from "../ledger/statement";
import { connect } from "../organisation/connect";
import { countRequests, type RequestCount } from "../organisation/request-counts";
import { readStacks, type StackOptions } from "../stacks/read";
import { note, printCsv, printJson, printTable } from "../terminal/output";

export interface ReportOptions extends StackOptions {
  days: number;
  ledger?: string;
  month?: string;
  json?: boolean;
  csv?: boolean;
}

interface Row {
  /** A `worker` served requests and isn't a known rental; `unattributed` is the rest of the bill. */
  kind: "rental" | "worker" | "unattributed";
  rentalId?: string;
  stack?: string | null;
  resource?: string | null;
  workerId?: string | null;
  workerName?: string | null;
  status?: string | null;
  gpuModelId?: string | null;
  tierId?: string | null;
  createdAt?: string | null;
  startedAt?: string | null;
  stoppedAt?: string | null;
  pricePerHourGbp?: number | null;
  /** In the month that is reported. */
  costGbp: number;
  requests?: number;
  placement?: Placement | null;
}

const COLUMNS = [
  "kind",
  "rentalId",
  "stack",
  "resource",
  "workerId",
  "workerName",
  "status",
  "gpuModelId",
  "tierId",
  "createdAt",
  "startedAt",
  "stoppedAt",
  "pricePerHourGbp",
  "costGbp",
  "requests",
  "placement",
] as const satisfies (keyof Row)[];

export async function report(options: ReportOptions): Promise<number> {
  const { ledger: file, month } = options;
  const connection = connect();
  let ledger = file === undefined ? new Ledger() : readLedger(file);
  const seen = await observe(connection, () => readStacks(options), ledger);
  const lines = [seen.bill, ...seen.rentals];
  if (file === undefined) ledger.merge(lines);
  else ledger = await mergeIntoFile(file, lines);
  for (const { number, why } of ledger.damaged)
    note(`Line ${number} of ${file} is damaged: ${why}. It was kept, and isn't counted.`);

  const statement = statementOf(ledger, month ?? seen.bill.month, month ? "that month" : "every rental");
  // Requests are counted back from today, which says nothing of one month.
  const counts = month ? undefined : await countRequests(connection, options.days);
  if (!month && !counts) note("Requests aren't counted, since this key lacks usage:read.");
  const rows = statement.rentals.map((line): Row => ({
    ...line,
    ...(counts && { requests: counts.get(line.workerId ?? "")?.requests ?? 0 }),
  }));
  const all: Row[] = [
    ...rows,
    ...otherWorkers(counts, rows),
    { kind: "unattributed", costGbp: statement.unattributedGbp },
  ];
  const isCurrent = statement.bill.month === seen.bill.month;

  if (options.json) {
    const complete = all.map((row) =>
      Object.fromEntries(COLUMNS.map((column) => [column, row[column] ?? null])),
    );
    printJson({
      periodStart: isCurrent ? seen.periodStart : `${statement.bill.month}-01T00:00:00Z`,
      monthToDateGbp: statement.bill.totalGbp,
      requestDays: counts ? options.days : null,
      rows: complete,
      byStack: statement.byStack,
    });
  } else if (options.csv) {
    const cell = (row: Row, column: keyof Row): string | number | null | undefined =>
      column === "placement" ? row.placement && JSON.stringify(row.placement) : row[column];
    printCsv(
      [...COLUMNS],
      all.map((row) => COLUMNS.map((column) => cell(row, column))),
    );
  } else {
    printRows(all, options);
    printTotals(statement, isCurrent, options);
  }
  return ledger.damaged.length > 0 ? EXIT.finding : EXIT.ok;
}

function otherWorkers(counts: Map<string, RequestCount> | undefined, rentals: Row[]): Row[] {
  const rented = new Set(rentals.map(({ workerId }) => workerId));
  return [...(counts ?? [])]
    .filter(([workerId]) => !rented.has(workerId))
    .map(([workerId, use]) => ({ kind: "worker", workerId, ...use, costGbp: 0 }));
}

function printRows(rows: Row[], { month, days }: ReportOptions): void {
  printTable(
    [
      "RENTAL",
      "STACK",
      "WORKER",
      "STATUS",
      "TIER",
      "STARTED",
      "STOPPED",
      ...(month ? [month] : ["THIS MONTH", `REQUESTS (${days} D)`]),
      "PLACEMENT",
    ],
    rows.map((row) => [
      row.rentalId ?? (row.kind === "worker" ? "(not a rental)" : "(unattributed)"),
      row.stack,
      row.workerId,
      row.status,
      row.tierId,
      row.startedAt,
      row.stoppedAt,
      pounds(row.costGbp),
      ...(month ? [] : [row.requests]),
      row.placement && [...fieldsOf(row.placement).values()].join(", "),
    ]),
  );
}

function printTotals({ bill, byStack }: Statement, isCurrent: boolean, { month }: ReportOptions): void {
  if (month) {
    console.log();
    printTable(
      ["STACK", month],
      byStack.map(({ stack, costGbp }) => [stack ?? "(no stack)", pounds(costGbp)]),
    );
  }
  const label = isCurrent
    ? "This month's GPU bill so far"
    : `The GPU bill for ${bill.month}, as it stood at ${bill.seenAt}`;
  console.log(`\n${label}: ${pounds(bill.totalGbp)}`);
}
