import { expect, test } from "vitest";
import { parseDuration } from "../../provider/base/duration";

test.each([
  ["1h30m", 5_400_000],
  ["1h30m0s", 5_400_000],
  ["1.5h", 5_400_000],
  ["90 minutes", 5_400_000],
  ["1 hour 30 min", 5_400_000],
  [" 8H ", 28_800_000],
  ["2d", 172_800_000],
  ["500\u00b5s", 0.5],
  ["500\u03bcs", 0.5],
  ["500us", 0.5],
  ["0", 0],
  ["0s", 0],
])("%j is %d ms", (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test.each(["", "soon", "8", "1h30", "1,5h", "-1h", "1h 30x", "8h or so", "h", `${"9".repeat(400)}h`])(
  "%j is no duration",
  (text) => {
    expect(parseDuration(text)).toBeUndefined();
  },
);
