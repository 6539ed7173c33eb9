import * as fc from "fast-check";
import { expect, test } from "vitest";
import { boundsAt, highestMax, hoursByBounds, parseScale } from "../../provider/component/scale";

const OFFICE = { during: "* 7-18 * * MON-FRI", timeZone: "Europe/London" };
const withWindow = (window) => ({ min: 1, max: 8, schedule: [{ ...OFFICE, min: 3, ...window }] });
const pairAt = (scale, time) => {
  const { min, max } = boundsAt(parseScale(scale), Date.parse(time));
  return [min, max];
};

test.each([
  [3, "scale needs an object with min, max"],
  [{ max: 8 }, "min is required"],
  [{ min: 1, max: 501 }, "max must be a whole number from 0 to 500"],
  [{ min: -1, max: 2 }, "min must be a whole number from 0 to 500"],
  [{ min: 1.5, max: 2 }, "min must be a whole number"],
  [{ min: " ", max: 2 }, "min must be a whole number"],
  [{ min: 3, max: 2 }, "In scale, min (3) is above max (2)"],
  [{ min: 0, max: 2 }, "min is 0 and no window raises it"],
  [{ min: 0, max: 2, schedule: [{ ...OFFICE, max: 4 }] }, "min is 0 and no window raises it"],
  [{ min: 1, max: 2, targetUtilisation: 60 }, "targetUtilisation must be a number above 0 and up to 1"],
  [{ min: 1, max: 2, targetUtilisation: 0 }, "targetUtilisation must be a number above 0"],
  [{ min: 1, max: 2, targetUtilization: 0.6 }, "Did you mean targetUtilisation?"],
  [{ min: 1, max: 2, schedule: ["* * * * *"] }, "scale.schedule[0] needs an object with during"],
  [withWindow({ max: 2 }), "In scale.schedule[0], min (3) is above max (2)"],
  [withWindow({ min: null }), "set min, max or both"],
  [withWindow({ timezone: "UTC" }), "Did you mean timeZone?"],
  [withWindow({ timeZone: undefined }), "timeZone is required"],
  [withWindow({ timeZone: "Europe/Londn" }), "timeZone must name a time zone"],
  [withWindow({ timeZone: "BST" }), "timeZone must name a time zone"],
  [withWindow({ during: "* 22-6 * * *" }), "From value is larger than to value"],
  [withWindow({ during: "* * 7-18 * * MON" }), "requires exactly 5 parts"],
  [withWindow({ during: "* * 31 2 *" }), "matches no minute"],
  [withWindow({ during: "2030-01-01T09:00:00" }), "must be a cron expression"],
])("%j is refused", (given, message) => {
  expect(() => parseScale(given)).toThrow(message);
});

test("a scale as people type it has the same bounds, and parses to itself", () => {
  const window = { during: " * 7-18  * * mon-fri\r\n", timeZone: " europe/LONDON ", min: "3", max: null };
  const scale = parseScale({ min: " 1", max: "8\r\n", targetUtilisation: "0.6", schedule: window });
  expect(scale).toMatchObject({ min: 1, max: 8, targetUtilisation: 0.6, schedule: [{ min: 3 }] });
  expect(hoursByBounds(scale)).toEqual(hoursByBounds(withWindow({})));
  expect(parseScale(JSON.parse(JSON.stringify(scale)))).toEqual(scale);
});

test.each([
  ["2027-01-04T06:59:59.999Z", 1],
  ["2027-01-04T07:00:00Z", 3],
  ["2027-01-04T18:59:59.999Z", 3],
  ["2027-01-04T19:00:00Z", 1],
  ["2027-01-09T12:00:00Z", 1],
  ["2027-07-05T06:00:30Z", 3],
  ["2027-07-05T18:00:30Z", 1],
])("office hours in London follow the week and summer time: at %s, min is %i", (time, min) => {
  expect(pairAt(withWindow({}), time)).toEqual([min, 8]);
});

test("both passes through the hour that repeats in autumn are in its window", () => {
  const scale = withWindow({ during: "* 1 * * *" });
  expect(["00:30", "01:30", "02:30"].map((time) => pairAt(scale, `2027-10-31T${time}Z`)[0])).toEqual([
    3, 3, 1,
  ]);
});

test("the first window that matches applies, and a bound that it sets wins over both of the fleet's", () => {
  const schedule = [
    { during: "* 0-5 * * *", timeZone: "UTC", max: 0 },
    { during: "* 0-11 * * *", timeZone: "UTC", min: 10 },
  ];
  const scale = { min: 2, max: 8, schedule };
  expect(boundsAt(scale, Date.parse("2027-01-04T03:00Z"))).toEqual({ min: 0, max: 0, window: schedule[0] });
  expect(pairAt(scale, "2027-01-04T09:00Z")).toEqual([10, 10]);
  expect(highestMax(scale)).toBe(10);
  expect(hoursByBounds(scale)).toEqual([
    { min: 10, max: 10, hours: 182.5 },
    { min: 2, max: 8, hours: 365 },
    { min: 0, max: 0, hours: 182.5 },
  ]);
});

test("a weekly window holds for its share of the month, in any zone", async () => {
  const range = (most) => fc.tuple(fc.nat(most), fc.nat(most)).map((ends) => ends.sort((a, b) => a - b));
  const zone = fc.constantFrom("UTC", "Europe/London", "Asia/Kathmandu", "America/St_Johns");
  await fc.assert(
    fc.property(range(59), range(23), range(6), zone, (minutes, hours, days, timeZone) => {
      const during = `${minutes.join("-")} ${hours.join("-")} * * ${days.join("-")}`;
      const runs = minutes.map((minute) => Math.floor(minute / 5));
      const share = [runs, hours, days].reduce((product, [from, to]) => product * (to - from + 1), 1) / 2016;
      const pairs = hoursByBounds(parseScale(withWindow({ during, timeZone, max: 9 })));
      const raised = pairs.reduce((sum, { max, hours }) => sum + (max === 9 ? hours : 0), 0);
      expect(Math.abs(raised - 730 * share)).toBeLessThan(2);
      expect(pairs.reduce((sum, { hours }) => sum + hours, 0)).toBeCloseTo(730, 1);
    }),
    { seed: 1, numRuns: 8 },
  );
});

test.each([
  ["* * 31 12 *", 730],
  ["* * * 11 *", 730],
  ["* 9 29 2 *", 30.42],
  ["0 9 1 * *", 2.53],
  ["*/5 * * * *", 730],
])(
  "a rare or brief window, %s, counts in full towards the top, and not towards the bottom",
  (during, hours) => {
    const [top] = hoursByBounds(parseScale(withWindow({ during, min: 50, timeZone: "UTC" })));
    expect(top).toEqual({ min: 1, max: 50, hours });
  },
);
