import truncate from "cli-truncate";
import { printable } from "../../base/text";
import type { Column } from "./table";

const LONGEST_CODE = 80;

/** Someone else's text as a code span, in which nothing becomes a link, a mention, HTML or a table's next cell. */
export function code(text: string): string {
  // Renderers disagree on whether a backslash before the escaped bar cancels the escape.
  const shown = truncate(printable(text), LONGEST_CODE).replaceAll("\\|", "\\ |").replaceAll("|", "\\|");
  const fence = "`".repeat(Math.max(0, ...(shown.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return fence.length > 1 || shown === "" ? `${fence} ${shown} ${fence}` : fence + shown + fence;
}

/** The cells must be Markdown already. */
export function markdownTable(columns: Column[], rows: string[][]): string {
  const rules = columns.map(({ alignRight }) => (alignRight ? "--:" : "---"));
  return [columns.map(({ title }) => title), rules, ...rows]
    .map((cells) => `| ${cells.join(" | ")} |`)
    .join("\n");
}
