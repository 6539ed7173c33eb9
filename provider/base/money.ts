let format: Intl.NumberFormat | undefined;

export function pounds(amount: number): string {
  format ??= new Intl.NumberFormat("en-GB", { minimumFractionDigits: 2, maximumFractionDigits: 4 });
  return `£${format.format(amount)}`;
}

export function describePrice(pricePerHourGbp: number | null | undefined): string {
  return typeof pricePerHourGbp === "number" ? `${pounds(pricePerHourGbp)} an hour` : "an unknown price";
}

/** The sum of some prices, of which a null one isn't known. */
export function describeTotal(prices: (number | null)[], over = (sum: number): number => sum): string {
  return (prices.includes(null) ? "at least " : "") + pounds(over(total(prices)));
}

/** Adds amounts, without floating point's stray digits. One that isn't known adds nothing. */
export function total(amounts: Iterable<number | null | undefined>): number {
  let sum = 0;
  for (const amount of amounts) sum += amount ?? 0;
  // Adding zero turns -0 into 0.
  return Number(sum.toFixed(6)) + 0;
}
