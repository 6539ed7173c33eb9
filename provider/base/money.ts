let format: Intl.NumberFormat | undefined;

export function pounds(amount: number): string {
  format ??= new Intl.NumberFormat("en-GB", { minimumFractionDigits: 2, maximumFractionDigits: 4 });
  return `£${format.format(amount)}`;
}

/** Adds amounts, without floating point's stray digits. One that isn't known adds nothing. */
export function total(amounts: Iterable<number | null | undefined>): number {
  let sum = 0;
  for (const amount of amounts) sum += amount ?? 0;
  // Adding zero turns -0 into 0.
  return Number(sum.toFixed(6)) + 0;
}
