import { type Outcome, SLOTS, TICK } from "./replay";
import { type Requests, STEP } from "./traffic";

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 810, 60, 270];
// There is no background, and each colour reads on white and on near-black.
const [GREY, BLUE, ORANGE] = ["#768390", "#2f81f7", "#d9730d"];

/** An SVG of the load and the GPUs that billed, under the line of a fleet sized for the peak. */
export function drawPicture({ seconds, busySlots }: Requests, outcome: Outcome, peak: number): string {
  const x = (second: number): number => Math.round((LEFT + ((RIGHT - LEFT) * second) / seconds) * 10) / 10;
  const y = (gpus: number): number => Math.round((BOTTOM - ((BOTTOM - TOP) * gpus) / peak) * 10) / 10;
  const label = (
    left: number,
    top: number,
    words: string | number,
    colour = GREY,
    anchor = "start",
  ): string => `<text x="${left}" y="${top}" fill="${colour}" text-anchor="${anchor}">${words}</text>`;

  const steps = [...outcome.billing].map((gpus, tick, all) =>
    gpus === all[tick - 1] ? "" : `H${x(tick * TICK)}V${y(gpus)}`,
  );
  const fleet = `M${LEFT} ${y(outcome.billing[0] ?? 0)}${steps.join("")}H${RIGHT}`;
  const load = busySlots.map((busy, step) => `${x(step * STEP)} ${y(busy / SLOTS)}`).join("L");
  const days = Array.from({ length: seconds / 86_400 }, (_, day) => day);
  const share = Math.round((100 * outcome.gpuHours) / ((peak * seconds) / 3600));
  const result = `${share}% of the GPU-hours, with ${(100 * outcome.late).toFixed(2)}% of requests late`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 300" font-family="sans-serif" font-size="13" role="img">`,
    `<title>A scaled fleet follows ${days.length} days of synthetic load, for ${result}.</title>`,
    ...[0, 0.25, 0.5, 0.75, 1].map((part) => label(LEFT - 8, y(part * peak) + 4, part * peak, GREY, "end")),
    ...days.map((day) => label(x((day + 0.5) * 86_400), BOTTOM + 20, `Day ${day + 1}`, GREY, "middle")),
    `<path d="M${LEFT} ${BOTTOM}H${RIGHT}${days.map((day) => `M${x(day * 86_400)} ${BOTTOM}v6`).join("")}" stroke="${GREY}"/>`,
    `<path d="${fleet}V${BOTTOM}H${LEFT}Z" fill="${BLUE}" opacity="0.15"/>`,
    `<path d="M${LEFT} ${TOP}H${RIGHT}" stroke="${GREY}" stroke-width="1.5" stroke-dasharray="6 4"/>`,
    `<path d="M${load}" fill="none" stroke="${ORANGE}" stroke-width="1.5" stroke-linejoin="round"/>`,
    `<path d="${fleet}" fill="none" stroke="${BLUE}" stroke-width="1.5"/>`,
    label(LEFT, 18, `Scaled fleet: ${result}`, BLUE),
    label(RIGHT, 18, "Synthetic load, in busy GPUs", ORANGE, "end"),
    label(LEFT, TOP - 8, `Fixed fleet of ${peak} GPUs, sized for the peak`),
    "</svg>\n",
  ].join("\n");
}
