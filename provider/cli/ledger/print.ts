import { stringify } from "csv-stringify/sync";
import { pounds, total } from "../../base/money";
import { printable, sentences } from "../../base/text";
import { describePlacement } from "../../core/limits/limits";
import { paragraph, sections, table } from "../terminal/table";
import type { Caveat } from "./observe";
import type { WorkerUse } from "./requests";
import type { Statement } from "./statement";

const NAMES = ["rentalId", "stack", "resource", "workerId", "workerName"] as const;
const FACTS = ["status", "gpuModelId", "tierId", "createdAt", "startedAt", "stoppedAt"] as const;
const COLUMNS = ["kind", ...NAMES, ...FACTS, "pricePerHourGbp", "costGbp", "requests", "placement"] as const;

export interface Row extends Partial<Record<(typeof NAMES | typeof FACTS)[number], string | null>> {
  pricePerHourGbp?: number | null;
  placement?: object | null;
  /** A `worker` served requests and isn't a known rental; `unattributed` is the rest of the bill. */
  kind: "rental" | "worker" | "unattributed";
  /** In the month that is reported. */
  costGbp: number | null;
  requests?: number | null;
}

export interface Report extends Pick<Statement, "byStack"> {
  periodStart: string | null;
  /** When the bill was last seen. */
  asOf: string;
  monthToDateGbp: number;
  requestDays: number | null;
  rows: Row[];
  /** Null if nothing was required. */
  breaches: WorkerUse[] | null;
  caveats: Caveat[];
}

export function asRecord(row: Row): Record<string, unknown> {
  return Object.fromEntries(COLUMNS.map((column) => [column, row[column] ?? null]));
}

/** Each row has the date, its own caveats and those of the whole report, so that no filter can lose them. */
export function asCsv({ rows, asOf, caveats }: Report): string {
  const records = rows.map((row) => {
    const applies = ({ rentalId, workerId = row.workerId }: Caveat): boolean =>
      (rentalId ?? row.rentalId) === row.rentalId && workerId === row.workerId;
    return { ...asRecord(row), asOf, caveats: sentences(...caveats.filter(applies).map(({ text }) => text)) };
  });
  const string = (text: string): string => printable(text).trim();
  const cast = { string, object: (placement: object) => string(JSON.stringify(placement)) };
  return stringify(records, { header: true, escape_formulas: true, cast });
}

export function asText(report: Report, month: string | undefined): string {
  const { rows, requestDays, byStack, breaches, caveats } = report;
  const cost = ({ costGbp }: Pick<Row, "costGbp">): string =>
    costGbp === null ? "unknown" : pounds(costGbp);
  const requests = total(rows.map((row) => row.requests));
  return sections(
    table(rows, {
      RENTAL: (row) => row.rentalId ?? (row.kind === "worker" ? "(not a rental)" : "(unattributed)"),
      STACK: "stack",
      RESOURCE: "resource",
      "WORKER ID": "workerId",
      STATUS: "status",
      TIER: "tierId",
      STARTED: "startedAt",
      STOPPED: "stoppedAt",
      [month ?? "THIS MONTH"]: cost,
      ...((requestDays ?? breaches) && { [month ? "REQUESTS" : `REQUESTS (${requestDays} D)`]: "requests" }),
      PLACEMENT: (row) => row.placement && describePlacement(row.placement),
    }),
    month && table(byStack, { STACK: ({ stack }) => stack ?? "(no stack)", [month]: cost }),
    [
      `The GPU bill for ${month ?? "this month"}, as it stood at ${report.asOf}: ${pounds(report.monthToDateGbp)}`,
      breaches?.length === 0 &&
        `Requests in Pendra's log: ${requests}. ${requests ? "Each ran where --require allows" : "So --require had nothing to check"}.`,
      ...caveats.map(({ text }) => paragraph(text, "- ")),
    ],
  );
}
