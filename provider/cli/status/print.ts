import { MINUTE, parseTime } from "../../base/clock";
import { describeTotal, pounds } from "../../base/money";
import { sentences } from "../../base/text";
import { aMonth, describeBudget } from "../../core/bill";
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

const styleOf = (health: string): Style =>
  /^(healthy|connected)$/.test(health) ? "green" : /^(booting|loading)$/.test(health) ? "yellow" : "red";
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
    problems.length > 0 && listProblems(problems),
    problems.some(({ kind }) => kind === "orphan") && paragraph(orphanAdvice(readAll)),
  );
}

function priceOf(gpus: GpuStatus[], over?: typeof aMonth): string {
  const prices = gpus.map((gpu) => gpu.pricePerHourGbp);
  return describeTotal(prices, over);
}

function describeFleet({ stack, name, size, serving, min, max, load, nextSize }: FleetStatus): string {
  const members = `Fleet ${name} in ${stack}: ${serving ?? "?"} of ${size} serving`;
  if (nextSize === null) return `${members}.`;
  const busy = load === null ? "its load can't be seen" : `${load.toFixed(1)} slots busy`;
  return `${members}, bounds ${min} to ${max}, ${busy}.${nextSize === size ? "" : ` The next up makes it ${nextSize}.`}`;
}

function columnsFor({ gpus, at, unread }: Status): (Column & { cell(gpu: GpuStatus): Cell })[] {
  const since = (time: string | null): number => Date.parse(at) - parseTime(time);
  const health = ({ health }: GpuStatus): Cell => ({ text: health, style: styleOf(health) });
  const models = ({ models: [first, ...more] }: GpuStatus): Cell =>
    more.length ? `${first} +${more.length}` : first;
  const price = ({ pricePerHourGbp: price }: GpuStatus): Cell =>
    price === null ? null : pounds(price).slice(1);
  const used = ({ lastRequestAt: last }: GpuStatus): Cell =>
    !last ? "never" : since(last) < MINUTE ? "now" : `${brief(since(last))} ago`;
  const expiry = ({ expiresAt: time }: GpuStatus): Cell =>
    time && (since(time) >= 0 ? { text: "due", style: "red" } : `in ${brief(-since(time))}`);
  return [
    { title: "  RESOURCE", cut: "middle", cell: nameOf },
    // A name ends in its claim, which is what tells it from its neighbours in Pendra's console.
    { title: "WORKER", cut: "start", cell: (gpu) => gpu.workerName ?? gpu.workerId },
    { title: "GPU", cut: "end", cell: (gpu) => gpu.gpuModelId?.replace(/^gpu_/, "") },
    { title: "TIER", cut: "end", cell: (gpu) => gpu.tierId },
    { title: "HEALTH", cut: "end", cell: health },
    { title: "MODELS", cut: "middle", cell: models },
    { title: "£/H", alignRight: true, cell: price },
    { title: "AGE", alignRight: true, cell: (gpu) => brief(since(gpu.createdAt)) },
    ...(unread.includes("usage") ? [] : [{ title: "USED", alignRight: true, cell: used }]),
    ...(gpus.some(({ expiresAt }) => expiresAt) ? [{ title: "EXPIRY", alignRight: true, cell: expiry }] : []),
  ];
}

function nameOf({ resource, ownership }: GpuStatus): Cell {
  if (ownership === "held") return `  ${resource}`;
  const mark = ownership === "being created" ? "new" : ownership === "replaced" ? "old" : ownership;
  return { text: `  ${sentences(resource, `(${mark})`)}`, style: mark === ownership ? "red" : "yellow" };
}

/** Each stack's name is a heading, which leaves the width to the other columns. */
function tabulate(status: Status): string[] {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const sorted = status.gpus.toSorted(
    (a, b) =>
      Number(!a.stack) - Number(!b.stack) ||
      compare(`${a.stack}`, `${b.stack}`) ||
      compare(`${a.resource}`, `${b.resource}`),
  );
  const columns = columnsFor(status);
  const cells = sorted.map((gpu) => columns.map(({ cell }) => cell(gpu)));
  const [titles = "", ...rows] = layOut(columns, cells);
  const headed = [...Map.groupBy(sorted, ({ stack }) => stack)].flatMap(([stack, own]) => [
    paint(paragraph(`${stack ?? "In none of the stacks that were read"}: ${priceOf(own)} an hour`), "bold"),
    ...rows.splice(0, own.length),
  ]);
  return [titles, ...headed];
}

function listProblems(problems: Problem[]): string[] {
  // A stack's own troubles mustn't be crowded out by other teams' GPUs.
  const isForeign = ({ stack, rentalId }: Problem): number => Number(!stack && rentalId !== null);
  const sorted = problems.toSorted((a, b) => isForeign(a) - isForeign(b));
  const lines = sorted.slice(0, MOST_PROBLEMS_SHOWN).map(({ rentalId, stack, resource, detail }) => {
    const names = [stack && `${resource} in ${stack}`, rentalId && `rental ${rentalId}`].filter(Boolean);
    return paragraph(names.length > 0 ? `${names.join(", ")}: ${detail}` : detail, "- ");
  });
  const more = problems.length - lines.length;
  if (more > 0) lines.push(`- and ${more} more, which --json lists`);
  return [paint(`Needs attention: ${problems.length}`, "red"), ...lines];
}
