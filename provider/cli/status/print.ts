import { MINUTE, parseTime } from "../../base/clock";
import { groupBy } from "../../base/group-by";
import { pounds, total } from "../../base/money";
import { aMonth, describeBudget } from "../organisation/monthly";
import { orphanAdvice } from "../stacks/live";
import {
  brief,
  type Cell,
  type Column,
  layOut,
  paint,
  paragraph,
  sections,
  type Style,
} from "../terminal/table";
import type { FleetStatus, GpuStatus, Problem, Status } from "./shape";

const HEALTH_STYLES: Record<string, Style> = {
  healthy: "green",
  connected: "green",
  booting: "yellow",
  loading: "yellow",
};
const MOST_PROBLEMS_SHOWN = 20;

export function describeStatus(status: Status, readAll: boolean | undefined): string {
  const { gpus, fleets, problems, warnings } = status;
  const cost = `Live GPUs: ${gpus.length}, costing ${priceOf(gpus)} an hour, or ${priceOf(gpus, aMonth)} a month.`;
  return sections(
    gpus.length > 0 && tabulate(status),
    fleets.map((fleet) => paragraph(describeFleet(fleet))),
    [
      paint(gpus.length > 0 ? paragraph(cost) : "No GPU is running.", "bold"),
      paragraph(describeBudget(status)),
    ],
    warnings.map((warning) => paint(paragraph(warning), "yellow")),
    problems.length > 0 && listProblems(problems, readAll),
  );
}

function priceOf(gpus: GpuStatus[], over = (perHourGbp: number): number => perHourGbp): string {
  const prices = gpus.map((gpu) => gpu.pricePerHourGbp);
  return (prices.includes(null) ? "at least " : "") + pounds(over(total(prices)));
}

function describeFleet({ stack, name, size, serving, min, max, load, nextSize }: FleetStatus): string {
  const members = `Fleet ${name} in ${stack}: ${serving ?? "?"} of ${size} serving`;
  if (nextSize === null) return `${members}.`;
  const busy = load === null ? "its load can't be seen" : `${load.toFixed(1)} slots busy`;
  return `${members}, bounds ${min} to ${max}, ${busy}.${nextSize === size ? "" : ` The next up makes it ${nextSize}.`}`;
}

function columnsFor({ gpus, at, unread }: Status): (Column & { cell(gpu: GpuStatus): Cell })[] {
  const since = (time: string | null): number => Date.parse(at) - parseTime(time);
  const columns: (Column & { cell(gpu: GpuStatus): Cell; hidden?: boolean })[] = [
    { title: "  RESOURCE", cut: "middle", cell: nameOf },
    // A name ends in its claim, which is what tells it from its neighbours in Pendra's console.
    { title: "WORKER", cut: "start", cell: (gpu) => gpu.workerName ?? gpu.workerId },
    { title: "GPU", cut: "end", cell: (gpu) => gpu.gpuModelId?.replace(/^gpu_/, "") },
    { title: "TIER", cut: "end", cell: (gpu) => gpu.tierId },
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
      hidden: unread.includes("usage"),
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
    style: /^(new|old)/.test(mark) ? "yellow" : "red",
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
  const columns = columnsFor(status);
  const [titles = "", ...rows] = layOut(
    columns,
    gpus.map((gpu) => columns.map(({ cell }) => cell(gpu))),
  );
  const headed = [...groupBy(gpus, ({ stack }) => stack)].flatMap(([stack, own]) => [
    paint(paragraph(`${stack ?? "In none of the stacks that were read"}: ${priceOf(own)} an hour`), "bold"),
    ...rows.splice(0, own.length),
  ]);
  return [titles, ...headed];
}

function listProblems(problems: Problem[], readAll: boolean | undefined): string[] {
  // A stack's own troubles mustn't be crowded out by other teams' GPUs.
  const isForeign = ({ stack, rentalId }: Problem): number => Number(!stack && rentalId !== null);
  const sorted = problems.toSorted((a, b) => isForeign(a) - isForeign(b));
  const lines = sorted.slice(0, MOST_PROBLEMS_SHOWN).map(({ rentalId, stack, resource, detail }) => {
    const names = [stack && `${resource} in ${stack}`, rentalId && `rental ${rentalId}`].filter(Boolean);
    return paragraph(names.length > 0 ? `${names.join(", ")}: ${detail}` : detail, "- ");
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
