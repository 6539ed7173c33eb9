import { Duration } from "@sapphire/duration";

/** Amounts with their units, and nothing else. The library skips what it can't read, and takes "1,5h" for 15 hours. */
const PART = /(?:\d+(?:\.\d+)?|\.\d+) *\p{L}+ */gu;
const WHOLE = new RegExp(`^(?:${PART.source})+$`, "u");

/** A duration such as `1h30m`, `500µs` or `90 minutes`, in milliseconds. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  // Go writes the micro sign, and the library knows the Greek letter that it normalises to.
  const typed = text.normalize("NFKC").trim();
  if (typed === "0") return 0;
  if (!WHOLE.test(typed)) return undefined;
  const ms = typed.matchAll(PART).reduce((sum, [part]) => sum + new Duration(part).offset, 0);
  return Number.isFinite(ms) ? ms : undefined;
}
