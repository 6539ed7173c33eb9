import { pounds } from "../../base/money";
import { describeBudget, HOURS_A_MONTH } from "../organisation/monthly";
import { code, markdownTable } from "../terminal/markdown";
import { type Column, layOut, paint, paragraph, sections, type Style } from "../terminal/table";
import type { Change } from "./changes";
import { type Estimate, isWithin, type Range } from "./estimate";
import type { PricedGpu } from "./price";

type Quote = (text: string) => string;

const COLUMNS: Column[] = [
  { title: "Change" },
  { title: "Resource", cut: "middle" },
  { title: "GPU", cut: "middle" },
  { title: "An hour", alignRight: true },
  { title: "A month", alignRight: true },
];
const STYLES: Record<Change["action"], Style | undefined> = {
  add: "green",
  replace: "yellow",
  remove: "red",
  expire: "red",
  adopt: undefined,
};
/** With names cut to length, this keeps a comment within GitHub's 65,536 characters. */
const MOST_MARKDOWN_ROWS = 50;
const MOST_NAMES_IN_A_NOTE = 5;

export function asText(estimate: Estimate, maxIncreaseGbp: number | undefined): string {
  const plain: Quote = (text) => text;
  const { changes } = estimate;
  const rows = changes.map((change) => [
    { text: change.action, style: STYLES[change.action] },
    ...cellsOf(estimate, change, plain),
  ]);
  const columns = COLUMNS.map((column) => ({ ...column, title: column.title.toUpperCase() }));
  const totals = totalsOf(estimate).map(([label, ...amounts]) => [label, "", "", ...amounts]);
  const lines = layOut(columns, [...rows, [], ...totals]);
  return sections(
    paint(paragraph(headline(estimate, plain)), "bold"),
    changes.length > 0 && lines.join("\n"),
    notesOf(estimate, plain).map((note) => paragraph(note, "- ")),
    [describeOutlook(estimate), ...verdict(estimate, maxIncreaseGbp)].map((text) => paragraph(text)),
  );
}

export function asMarkdown(estimate: Estimate, maxIncreaseGbp: number | undefined): string {
  const { changes, stacks } = estimate;
  const size = ({ difference }: Estimate["changes"][number]): number =>
    Math.abs(difference.mostPerHourGbp ?? Number.MAX_VALUE);
  const more = changes.length - MOST_MARKDOWN_ROWS;
  const shown =
    more > 0 ? changes.toSorted((a, b) => size(b) - size(a)).slice(0, MOST_MARKDOWN_ROWS) : changes;
  const rows = [
    ...shown.map((change) => [change.action, ...cellsOf(estimate, change, code)]),
    ...(more > 0 ? [[`and ${more} more`, "", "", "", ""]] : []),
    ...totalsOf(estimate).map(([label, ...amounts]) => [
      `**${label}**`,
      "",
      "",
      ...amounts.map((amount) => `**${amount}**`),
    ]),
  ];
  return sections(
    // A pipeline finds its earlier comment by this line.
    `<!-- pulumi-pendra cost ${stacks.length === 1 ? stacks[0]?.replace(/[^\w./-]/g, "_") : "all"} -->`,
    `### ${headline(estimate, code)}`,
    ...verdict(estimate, maxIncreaseGbp).map((text) => `**${text}**`),
    changes.length > 0 && markdownTable(COLUMNS, rows),
    notesOf(estimate, code).map((note) => `- ${note}`),
    describeOutlook(estimate),
    `<sub>A month is ${HOURS_A_MONTH} hours. While a GPU is being replaced, old and new both bill for a short time, which isn't counted.</sub>`,
  );
}

function headline({ stacks, changes, before, difference }: Estimate, quote: Quote): string {
  const subject = `GPU cost of ${stacks.length === 1 ? quote(stacks[0] ?? "") : `${stacks.length} stacks`}`;
  if (changes.length === 0) return `${subject}: no change from ${amountsOf(before, pounds)[1]} a month`;
  if (difference.mostPerMonthGbp === null)
    return `${subject}: ${signed(difference.perMonthGbp)} a month, plus what can't be priced`;
  const [hour, month] = amountsOf(difference, signed);
  return `${subject}: ${month} a month (${hour} an hour)`;
}

function nameOf({ stacks }: Estimate, { stack, resource }: Change): string {
  return stacks.length > 1 ? `${stack}/${resource}` : resource;
}

function cellsOf(estimate: Estimate, change: Estimate["changes"][number], quote: Quote): string[] {
  const { stops, starts, difference } = change;
  const model = (gpu: PricedGpu): string => gpu.gpuModelId?.replace(/^gpu_/, "") ?? "?";
  const placed = (gpu: PricedGpu): string => (gpu.tierId ? `${model(gpu)} in ${gpu.tierId}` : model(gpu));
  const from = stops && (stops.tierId === starts?.tierId ? model(stops) : placed(stops));
  const gpus = [from, starts && placed(starts)].flatMap((text) => (text ? [quote(text)] : []));
  const isUnknown = difference.mostPerHourGbp === null && starts?.perHourGbp === null && !stops;
  return [
    quote(nameOf(estimate, change)),
    gpus.join(" → ") || "-",
    ...(isUnknown ? ["unknown", "unknown"] : amountsOf(difference, signed)),
  ];
}

function totalsOf({ before, after, difference }: Estimate): string[][] {
  return [
    ["Before", ...amountsOf(before, pounds)],
    ["After", ...amountsOf(after, pounds)],
    ["Difference", ...amountsOf(difference, signed)],
  ];
}

function amountsOf(range: Range, format: (amount: number) => string): [hour: string, month: string] {
  const span = (amount: number, most: number | null): string => {
    if (most === null) return `${format(amount)} + unknown`;
    return most === amount ? format(amount) : `${format(amount)} to ${format(most)}`;
  };
  return [span(range.perHourGbp, range.mostPerHourGbp), span(range.perMonthGbp, range.mostPerMonthGbp)];
}

const signed = (amount: number): string =>
  (amount === 0 ? "" : amount < 0 ? "-" : "+") + pounds(Math.abs(amount));

/** A note that applies to a whole fleet is given once. */
function notesOf(estimate: Estimate, quote: Quote): string[] {
  const named = new Map<string, string[]>();
  for (const change of estimate.changes) {
    for (const note of change.notes) {
      if (!named.has(note)) named.set(note, []);
      named.get(note)?.push(nameOf(estimate, change));
    }
  }
  const notes = [...named].map(([note, names]) => {
    const more = names.length - MOST_NAMES_IN_A_NOTE;
    return `${names.slice(0, MOST_NAMES_IN_A_NOTE).map(quote).join(", ")}${more > 0 ? ` and ${more} more` : ""}: ${note}`;
  });
  if (estimate.unpriced > 0)
    notes.push(`GPUs with no price, which the lower figures leave out: ${estimate.unpriced}.`);
  return [...notes, ...estimate.failures.map((failure) => `Left out: ${quote(failure)}`)];
}

function describeOutlook({ budget, difference }: Estimate): string {
  const isRange = difference.mostPerHourGbp !== difference.perHourGbp;
  return describeBudget(budget) + (isRange ? " That goes by the lower figure." : "");
}

function verdict(estimate: Estimate, maxIncreaseGbp: number | undefined): string[] {
  if (maxIncreaseGbp === undefined) return [];
  const limit = `the limit of ${signed(maxIncreaseGbp)} a month`;
  if (isWithin(estimate, maxIncreaseGbp)) return [`This change is within ${limit}.`];
  if (estimate.failures.length > 0) return [`With a stack left out, this change can't be held to ${limit}.`];
  const { perMonthGbp, mostPerMonthGbp } = estimate.difference;
  if (perMonthGbp > maxIncreaseGbp) return [`This change is over ${limit}.`];
  const advice = mostPerMonthGbp === null ? " Give each GPU that has no price a maxPricePerHourGbp." : "";
  return [`This change could go over ${limit}.${advice}`];
}
