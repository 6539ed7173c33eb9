import { MINUTE, parseTime } from "../../base/clock";
import { pounds, total } from "../../base/money";
import { aMonth, describeBudget } from "../organisation/monthly";
import { orphanAdvice } from "../stacks/live";
import { type Cell, type Column, layOut, paint, paragraph, type Style } from "../terminal/table";
import type { GpuStatus, Problem, Status } from "./assess";

const HEALTH_STYLES: Record<string, Style> = {
  healthy: "green",
  connected: "green",
  booting: "yellow",
  loading: "yellow",
};
const MOST_PROBLEMS_SHOWN = 20;

export function describeStatus(status: Status, readAll: boolean | undefined): string {
  const { gpus, problems, pricePerHourGbp, missingPermissions } = status;
  const unpriced = gpus.some((gpu) => gpu.pricePerHourGbp === null) ? "at least " : "";
  const sum = `Live GPUs: ${gpus.length}, costing ${unpriced}${pounds(pricePerHourGbp)} an hour, or ${pounds(aMonth(pricePerHourGbp))} a month.`;
  const lacking = `This key lacks ${missingPermissions.join(" and ")}, so it shows less.`;
  return [
    gpus.length > 0 ? tabulate(status) : [],
    [
      paint(gpus.length > 0 ? paragraph(sum) : "No GPU is running.", "bold"),
      paragraph(describeBudget(status)),
      ...(missingPermissions.length > 0 ? [paint(paragraph(lacking), "dim")] : []),
    ],
    problems.length > 0 ? listProblems(problems, readAll) : [],
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

function columnsFor({ gpus, at, missingPermissions }: Status): (Column & { cell(gpu: GpuStatus): Cell })[] {
  const since = (time: string | null): number => Date.parse(at) - parseTime(time);
  const columns: (Column & { cell(gpu: GpuStatus): Cell; hidden?: boolean })[] = [
    { title: "  RESOURCE", cut: "middle", cell: nameOf },
    // A name ends in its claim, which is what tells it from its neighbours in Pendra's console.
    { title: "WORKER", cut: "start", cell: (gpu) => gpu.workerName ?? gpu.workerId },
    { title: "GPU", cut: "end", cell: (gpu) => gpu.gpuModelId?.replace(/^gpu_/, "") },
    {
      title: "HEALTH",
      cut: "end",
      cell: ({ health }) => ({ text: health, style: HEALTH_STYLES[health] ?? "red" }),
    },
    {
      title: "MODELS",
      cut: "middle",
      cell: ({ models: [first, ...more] }) => (more.length > 0 ? `${first} +${more.length}` : first),
    },
    {
      title: "£/H",
      alignRight: true,
      cell: ({ pricePerHourGbp: price }) => (price === null ? null : pounds(price).slice(1)),
    },
    { title: "AGE", alignRight: true, cell: (gpu) => brief(since(gpu.createdAt)) },
    {
      title: "USED",
      alignRight: true,
      hidden: missingPermissions.includes("usage:read"),
      cell: ({ lastRequestAt: last }) =>
        !last ? "never" : since(last) < MINUTE ? "now" : `${brief(since(last))} ago`,
    },
    {
      title: "EXPIRY",
      alignRight: true,
      hidden: gpus.every(({ expiresAt }) => !expiresAt),
      cell: ({ expiresAt }) =>
        expiresAt &&
        (since(expiresAt) >= 0 ? { text: "due", style: "red" } : `in ${brief(-since(expiresAt))}`),
    },
  ];
  return columns.filter(({ hidden }) => !hidden);
}

function nameOf({ resource, ownership }: GpuStatus): Cell {
  if (ownership === "held") return `  ${resource}`;
  const mark = ownership === "being created" ? "new" : ownership === "replaced" ? "old" : ownership;
  return {
    text: `  ${resource ? `${resource} ` : ""}(${mark})`,
    style: mark === "new" || mark === "old" ? "yellow" : "red",
  };
}

/** Each stack's name is a heading, which leaves the width to the other columns. */
function tabulate(status: Status): string[] {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const gpus = status.gpus.toSorted(
    (a, b) =>
      Number(!a.stack) - Number(!b.stack) ||
      compare(a.stack ?? "", b.stack ?? "") ||
      compare(a.resource ?? "", b.resource ?? ""),
  );
  const subtotals = new Map<string | null, number>();
  for (const { stack, pricePerHourGbp } of gpus)
    subtotals.set(stack, total([subtotals.get(stack), pricePerHourGbp]));

  const columns = columnsFor(status);
  const [titles = "", ...rows] = layOut(
    columns,
    gpus.map((gpu) => columns.map(({ cell }) => cell(gpu))),
  );
  const headed = gpus.flatMap(({ stack }, index) => {
    const heading = `${stack ?? "In none of the stacks that were read"}: ${pounds(subtotals.get(stack) ?? 0)} an hour`;
    return [
      ...(stack === gpus[index - 1]?.stack ? [] : [paint(paragraph(heading), "bold")]),
      rows[index] ?? "",
    ];
  });
  return [titles, ...headed];
}

function listProblems(problems: Problem[], readAll: boolean | undefined): string[] {
  // A stack's own troubles mustn't be crowded out by other teams' GPUs.
  const sorted = problems.toSorted((a, b) => Number(!a.stack) - Number(!b.stack));
  const lines = sorted.slice(0, MOST_PROBLEMS_SHOWN).map(({ rentalId, stack, resource, detail }) => {
    const names = [stack && `${resource} in ${stack}`, rentalId && `rental ${rentalId}`].filter(Boolean);
    return paragraph(`${names.join(", ")}: ${detail}`, "- ");
  });
  const more = problems.length - lines.length;
  const hasOrphan = problems.some(({ kind }) => kind === "orphan");
  return [
    paint(`Needs attention: ${problems.length}`, "red"),
    ...lines,
    ...(more > 0 ? [`- and ${more} more, which --json lists`] : []),
    ...(hasOrphan ? [paragraph(orphanAdvice(readAll))] : []),
  ];
}

/** A length of time in its largest fitting unit, such as `5m` or `3d`. */
function brief(ms: number): string | undefined {
  if (Number.isNaN(ms)) return undefined;
  const minutes = Math.max(Math.floor(ms / MINUTE), 0);
  if (minutes < 100) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)}h` : `${Math.round(minutes / (24 * 60))}d`;
}
