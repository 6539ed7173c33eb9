import { styleText } from "node:util";
import truncate from "cli-truncate";
import { Help } from "commander";
import stringWidth from "string-width";
import { MINUTE } from "../../base/clock";
import { total } from "../../base/money";
import { printable } from "../../base/text";

export type Style = "bold" | "dim" | "red" | "yellow" | "green";
export type Text = string | number | null | undefined;
export type Cell = Text | { text: Text; style?: Style };

export interface Column {
  title: string;
  alignRight?: boolean;
  /** Where its cells are cut when the table is too wide. Left out, they never are. */
  cut?: "start" | "middle" | "end";
}

const GAP = "  ";
const NARROWEST_CUT = 10;

/** Output that goes to a file or a log is laid out as for a terminal of 100 columns. */
const screenWidth = (): number => process.stdout.columns || 100;

export function paint(text: string, style: Style | undefined): string {
  return style ? styleText(style, text) : text;
}

/** Each column's title, with the field that it shows, or a function of the row. */
export type Columns<Row> = Record<string, keyof Row | ((row: Row) => Cell)>;

/** A table whose cells are never cut. */
export function table<Row>(rows: Row[], columns: Columns<NoInfer<Row>>): string {
  const cellsOf = (row: Row): Cell[] =>
    Object.values(columns).map((cell) => (typeof cell === "function" ? cell(row) : (row[cell] as Text)));
  const titles = Object.keys(columns).map((title) => ({ title }));
  return layOut(titles, rows.map(cellsOf)).join("\n");
}

/** Joins blocks of lines with an empty line between them. A block or a line that isn't there is left out. */
export function sections(...blocks: (string | false | undefined | (string | false | undefined)[])[]): string {
  const texts = blocks.map((lines) => [lines].flat().filter(Boolean).join("\n"));
  return texts.filter(Boolean).join("\n\n");
}

/** A line for the titles, and one for each row. */
export function layOut(columns: Column[], rows: Cell[][]): string[] {
  const titles = columns.map(({ title }): Cell => ({ text: title, style: "dim" }));
  const lines = [titles, ...rows].map((row) => row.map(measure));
  const widest = (index: number): number =>
    lines.reduce((most, line) => Math.max(most, line[index]?.width ?? 0), 0);
  const widths = fit(columns, [...columns.keys()].map(widest));
  const pad = ({ shown, style, width }: Measured, index: number): string => {
    const room = widths[index] ?? 0;
    const text = width > room ? cut(shown, room, columns[index]?.cut) : shown;
    const padding = " ".repeat(Math.max(room - (width > room ? stringWidth(text) : width), 0));
    return columns[index]?.alignRight ? padding + paint(text, style) : paint(text, style) + padding;
  };
  return lines.map((line) => line.map(pad).join(GAP).trimEnd());
}

type Measured = { shown: string; style?: Style; width: number };

function measure(cell: Cell): Measured {
  const { text, style } = typeof cell === "object" && cell !== null ? cell : { text: cell, style: undefined };
  const shown = printable(`${text ?? "-"}`);
  return { shown, style, width: stringWidth(shown) };
}

function cut(text: string, room: number, position: Column["cut"]): string {
  // A character two columns wide can overhang each side of the cut.
  const spare = stringWidth(text) > text.length ? 2 : 0;
  return truncate(text, room - spare, { position });
}

/** Narrows the widest of the columns that may be cut, until the table fits. */
function fit(columns: Column[], natural: number[]): number[] {
  const room = screenWidth() - GAP.length * (columns.length - 1);
  for (let widest = room; ; widest--) {
    const cap = Math.max(widest, NARROWEST_CUT);
    const widths = natural.map((width, index) => (columns[index]?.cut ? Math.min(width, cap) : width));
    if (cap === NARROWEST_CUT || total(widths) <= room) return widths;
  }
}

/** Wraps sentences to the screen. Later lines are indented as far as `lead` reaches. */
export function paragraph(text: string, lead: string = ""): string {
  const wrapped = new Help().boxWrap(printable(text), screenWidth() - lead.length);
  return lead + wrapped.replaceAll("\n", `\n${" ".repeat(lead.length)}`);
}

/** A length of time in its largest fitting unit, such as `5m` or `3d`. */
export function brief(ms: number): string | undefined {
  if (Number.isNaN(ms)) return undefined;
  const minutes = Math.max(Math.floor(ms / MINUTE), 0);
  if (minutes < 100) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)}h` : `${Math.round(minutes / (24 * 60))}d`;
}
