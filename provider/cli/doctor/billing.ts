import type { Rental } from "../../api/schemas/compute";
import { parseTime, SECOND } from "../../base/clock";
import type { Diagnosis } from "./assumptions";

/** In seconds, finest first. */
const UNITS = {
  "by the second": 1,
  "by the minute": 60,
  "by the quarter hour": 900,
  "by the whole hour": 3600,
};

/**
 * Holds `hours_billed` against how long each rental ran. A unit fits if each figure is a whole number of units, and
 * within one unit of the time run. So 10 minutes that are billed as 1 fit only the whole hour.
 */
export function checkBilling(rentals: Rental[], now: number): Diagnosis {
  const check = "billing";
  const samples = rentals.flatMap(({ status, startedAt, stoppedAt, hoursBilled }) => {
    const ran = ((status === "running" ? now : parseTime(stoppedAt)) - parseTime(startedAt)) / SECOND;
    // Times come in whole seconds, and the hours may be rounded to their last digit, but not so far as to hide a unit.
    const error = 3600 * 10 ** -Math.max(`${hoursBilled}`.split(".")[1]?.length ?? 0, 2);
    if (hoursBilled == null || !(ran > 0)) return [];
    return { ran, billed: hoursBilled * 3600, error, isFinal: status !== "running" };
  });
  // A running rental's figure may lag.
  const judged = samples.some(({ isFinal }) => isFinal) ? samples.filter(({ isFinal }) => isFinal) : samples;
  const fitting = Object.entries(UNITS).filter(([, unit]) =>
    judged.every(
      ({ ran, billed, error }) =>
        Math.abs(billed - ran) <= unit + error + 2 &&
        Math.abs(billed - unit * Math.round(billed / unit)) <= Math.max(error, 0.5),
    ),
  );
  const note = (detail: string): Diagnosis => ({ check, result: "note", detail });
  const [isFine, isCoarse] = [fitting.some(([, unit]) => unit <= 60), fitting.some(([, unit]) => unit > 60)];
  if (isFine && isCoarse)
    return note("Not checked: run this again once a rental has run for a few minutes, and stopped.");
  if (!isFine && !isCoarse)
    return note("hours_billed follows no unit of the time run, so there may be a minimum charge.");
  const detail = `Pendra bills ${fitting.map(([name]) => name).join(" or ")} (rentals compared: ${judged.length}).`;
  if (isFine) return { check, result: "ok", detail };
  return note(`${detail} A fleet that scales often will save less.`);
}
