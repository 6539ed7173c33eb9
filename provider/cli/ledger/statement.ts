import { PendraError } from "../../base/errors";
import { total } from "../../base/money";
import { listed } from "../../base/text";
import type { BillLine, Ledger, RentalLine } from "./format";

/** One month of a ledger. */
export interface Statement {
  bill: BillLine;
  /** Each with its stack at the time, and its cost in that month: null if it ran then, and no bill showed it. */
  rentals: (RentalLine & { costGbp: number | null })[];
  /** The rest of the bill. */
  unattributedGbp: number;
  /** Dearest first. They add up to the bill, with a stack of null for what has none. */
  byStack: { stack: string | null; costGbp: number }[];
}

/** With "every rental", those of other months are listed too, at no cost. */
export function statementOf(ledger: Ledger, month: string, scope: "that month" | "every rental"): Statement {
  const bill = ledger.bills.get(month);
  if (!bill) {
    throw new PendraError(
      `No bill is known for ${month}, only for ${listed([...ledger.bills.keys()].sort())}. Pendra shows this month's ` +
        "alone, so an earlier one needs a --ledger that was kept at the time.",
    );
  }
  // One that ran only after the month's last merge has no charge, and an auditor still needs to see it.
  const ranThen = ({ charges, createdAt }: RentalLine): boolean =>
    month in charges || createdAt?.startsWith(month) === true;
  const mayHaveBilled = ({ startedAt, stoppedAt }: RentalLine): boolean =>
    Boolean(startedAt && startedAt.slice(0, 7) <= month) && (stoppedAt ?? month) >= month;
  const rentals = [...ledger.rentals.values()]
    .filter((line) => scope === "every rental" || ranThen(line))
    .map((line) => {
      const { stack, costGbp = mayHaveBilled(line) ? null : 0 } = line.charges[month] ?? {};
      return { ...line, stack: stack ?? line.stack, costGbp };
    });
  const unattributedGbp = total([bill.totalGbp, ...rentals.map(({ costGbp }) => -(costGbp ?? 0))]);

  const charges = [...rentals, { stack: null, costGbp: unattributedGbp }].filter(({ costGbp }) => costGbp);
  const groups = [...Map.groupBy(charges, ({ stack }) => stack ?? null)];
  const byStack = groups.map(([stack, own]) => ({ stack, costGbp: total(own.map((line) => line.costGbp)) }));
  return { bill, rentals, unattributedGbp, byStack: byStack.sort((a, b) => b.costGbp - a.costGbp) };
}
