import { pounds } from "../../base/money";
import { listed, sentences } from "../../base/text";
import { describeBudget, HOURS_A_MONTH } from "../../core/bill";
import { code, markdownTable } from "../terminal/markdown";
import { type Column, layOut, paint, paragraph, sections, type Style } from "../terminal/table";
import { type Estimate, isWithin } from "./estimate";
import type { PricedGpu } from "./price";
import type { PricedChange, Range } from "./range";

type Quote = (text: string) => string;

const COLUMNS: Column[] = [
  { title: "Change" },
  { title: "Resource", cut: "middle" },
  { title: "What", cut: "middle" },
  { title: "An hour", alignRight: true },
  { title: "A month", alignRight: true },
];
const STYLES: Record<string, Style> = { add: "green", remove: "red", expire: "red" };
/** With names cut to length, this keeps a comment within GitHub's 65,536 characters. */
const MOST_MARKDOWN_ROWS = 50;
const MOST_NAMES_IN_A_NOTE = 5;

export function asText(estimate: Estimate, maxIncreaseGbp: number | undefined): string {
  const { changes } = estimate;
  const rows = changes.map((change) => [
    { text: change.action, style: STYLES[change.action] ?? "yellow" },
    ...cellsOf(estimate, change, String),
  ]);
  const columns = COLUMNS.map((column) => ({ ...column, title: column.title.toUpperCase() }));
  return sections(
    paint(paragraph(headline(estimate, String)), "bold"),
    changes.length > 0 && layOut(columns, [...rows, [], ...totalsOf(estimate)]).join("\n"),
    notesOf(estimate, String).map((note) => paragraph(note, "- ")),
    [describeOutlook(estimate), verdict(estimate, maxIncreaseGbp)].map((text) => paragraph(text)),
  );
}

export function asMarkdown(estimate: Estimate, maxIncreaseGbp: number | undefined): string {
  const { changes, stacks } = estimate;
  const size = ({ difference }: PricedChange): number =>
    Math.abs(difference.mostPerHourGbp ?? Number.MAX_VALUE);
  const bold = (text: string): string => text && `**${text}**`;
  const more = changes.length - MOST_MARKDOWN_ROWS;
  const shown =
    more > 0 ? changes.toSorted((a, b) => size(b) - size(a)).slice(0, MOST_MARKDOWN_ROWS) : changes;
  const rows = [
    ...shown.map((change) => [change.action, ...cellsOf(estimate, change, code)]),
    ...(more > 0 ? [[`and ${more} more`, "", "", "", ""]] : []),
    ...totalsOf(estimate).map((cells) => cells.map(bold)),
  ];
  return sections(
    // A pipeline finds its earlier comment by this line.
    `<!-- pulumi-pendra cost ${stacks.length === 1 ? stacks[0]?.replace(/[^\w./-]/g, "_") : "all"} -->`,
    `### ${headline(estimate, code)}`,
    bold(verdict(estimate, maxIncreaseGbp)),
    changes.length > 0 && markdownTable(COLUMNS, rows),
    notesOf(estimate, code).map((note) => `- ${note}`),
    describeOutlook(estimate),
    `<sub>A month is ${HOURS_A_MONTH} hours. While a GPU is being replaced, old and new both bill for a short time, which isn't counted.</sub>`,
  );
}

function headline({ stacks, changes, before, difference }: Estimate, quote: Quote): string {
  const subject = `GPU cost of ${stacks.length === 1 ? quote(stacks[0] ?? "") : `${stacks.length} stacks`}`;
  if (changes.length === 0) return `${subject}: no change, at ${amountsOf(before, pounds)[1]} a month`;
  if (difference.mostPerMonthGbp === null)
    return `${subject}: ${signed(difference.perMonthGbp)} a month, plus what can't be priced`;
  return `${subject}: ${amountsOf(difference, signed)[1]} a month`;
}

function nameOf({ stacks }: Estimate, { stack, resource }: PricedChange): string {
  return stacks.length > 1 ? `${stack}/${resource}` : resource;
}

/** Only what changes has an arrow. */
function cellsOf(estimate: Estimate, change: PricedChange, quote: Quote): string[] {
  const { stops, starts, detail, difference } = change;
  const model = (gpu: PricedGpu): string => gpu.gpuModelId?.replace(/^gpu_/, "") ?? "?";
  const placed = (gpu: PricedGpu): string => (gpu.tierId ? `${model(gpu)} in ${gpu.tierId}` : model(gpu));
  const [from, to] = [stops && placed(stops), starts && placed(starts)];
  const moved = [stops && stops.tierId === starts?.tierId ? model(stops) : from, to];
  const gpus = (from === to ? [!detail && to] : moved).flatMap((text) => (text ? quote(text) : []));
  const isUnknown = difference.mostPerHourGbp === null && starts?.perHourGbp === null && !stops;
  return [
    quote(nameOf(estimate, change)),
    [detail && quote(detail), gpus.join(" → ")].filter(Boolean).join(", ") || "-",
    ...(isUnknown ? ["unknown", "unknown"] : amountsOf(difference, signed)),
  ];
}

function totalsOf({ before, after, difference }: Estimate): string[][] {
  const row = (title: string, range: Range, format = pounds): string[] => [
    title,
    "",
    "",
    ...amountsOf(range, format),
  ];
  return [row("Before", before), row("After", after), row("Difference", difference, signed)];
}

function amountsOf(range: Range, format: (amount: number) => string): [hour: string, month: string] {
  const span = (amount: number, most: number | null): string => {
    if (most === null) return `${format(amount)} + unknown`;
    // Raising a fleet's min alone adds to the bottom of its range, and not to the top.
    if (most < amount) return `${format(amount)} (top ${format(most)})`;
    return most === amount ? format(amount) : `${format(amount)} to ${format(most)}`;
  };
  return [span(range.perHourGbp, range.mostPerHourGbp), span(range.perMonthGbp, range.mostPerMonthGbp)];
}

const signed = (amount: number): string =>
  (amount === 0 ? "" : amount < 0 ? "-" : "+") + pounds(Math.abs(amount));

/** A note that applies to a whole fleet is given once. */
function notesOf(estimate: Estimate, quote: Quote): string[] {
  const pairs = estimate.changes.flatMap((change) => change.notes.map((note) => ({ note, change })));
  const notes = [...Map.groupBy(pairs, ({ note }) => note)].map(([note, group]) => {
    const names = group.map(({ change }) => nameOf(estimate, change));
    return `${listed(names.map(quote), MOST_NAMES_IN_A_NOTE)}: ${note}`;
  });
  if (estimate.unpriced > 0)
    notes.push(`GPUs with no price, which the lower figures leave out: ${estimate.unpriced}.`);
  return [...notes, ...estimate.failures.map((failure) => `Left out: ${quote(failure)}`)];
}

function describeOutlook({ budget, difference }: Estimate): string {
  const isRange = difference.mostPerHourGbp !== difference.perHourGbp;
  return describeBudget(budget) + (isRange ? " That goes by the lower figure." : "");
}

function verdict(estimate: Estimate, maxIncreaseGbp: number | undefined): string {
  if (maxIncreaseGbp === undefined) return "";
  const limit = `the limit of ${signed(maxIncreaseGbp)} a month`;
  if (isWithin(estimate, maxIncreaseGbp)) return `This change is within ${limit}.`;
  if (estimate.failures.length > 0) return `With a stack left out, this change can't be held to ${limit}.`;
  if (estimate.difference.perMonthGbp > maxIncreaseGbp) return `This change is over ${limit}.`;
  const advice = "Give each GPU that has no price a maxPricePerHourGbp.";
  return sentences(
    `This change could go over ${limit}.`,
    estimate.difference.mostPerMonthGbp === null && advice,
  );
}
