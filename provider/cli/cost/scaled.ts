import { isDeepStrictEqual } from "node:util";
import { isObject } from "../../base/collections";
import { total } from "../../base/money";
import { hoursByBounds, parseScale } from "../../component/scale";
import type { Properties } from "../../component/values";
import { HOURS_A_MONTH } from "../../core/bill";
import type { Connection } from "../../core/connection";
import { scalingIn } from "../stacks/fleets";
import { ownerOf } from "../stacks/owners";
import type { Stack } from "../stacks/read";
import { CHANGING_STEPS, type Preview } from "./preview";
import { inputsOf, type PricedGpu, priceNewRental } from "./price";
import { minus, type PricedChange, type Range, range, rangeOf, sum } from "./range";

// A scaled fleet's members come and go with the load, so it is priced by its bounds. With min 1, max 4 and a window
// that raises min to 3 for 200 of a month's 730 hours, it has 1,130 to 2,920 GPU-hours, whatever its size is now.

/** A fleet that scales before the change, after it, or both. A side that doesn't scale has no inputs. */
export interface ScaledChange {
  /** An alias may give it a second. */
  urns: string[];
  before?: Properties;
  after?: Properties;
}

export function scaledFleets({ sizeSteps = [] }: Preview, { fleets = [] }: Stack): ScaledChange[] {
  const found = new Map<string, ScaledChange>();
  // A preview leaves out what doesn't change.
  for (const { urn, scaling } of fleets)
    if (scaling) found.set(urn, { urns: [urn], before: scaling, after: scaling });
  for (const { op, oldState, newState } of sizeSteps.filter(({ op }) => CHANGING_STEPS.includes(op))) {
    const urns = [oldState, newState].flatMap((state) => state?.parent ?? []);
    const [before, after] = [scalingIn(oldState), op === "delete" ? undefined : scalingIn(newState)];
    found.set(urns[0] ?? "", { urns, before, after });
  }
  return [...found.values()];
}

/** What such a fleet costs before, and its change. A side with a `count` costs what its members do. */
export async function priceScaled(
  connection: Connection,
  fleet: ScaledChange,
  billing: PricedGpu[],
  members: PricedChange[],
): Promise<{ before: Range; change?: PricedChange }> {
  const was = fleet.before && (await priceBounds(connection, fleet.before));
  const will = fleet.after && (await priceBounds(connection, fleet.after));
  const now = sum(billing.map(rangeOf));
  const before = was?.cost ?? now;
  // Equal inputs may hide a secret that has changed, which would replace the members.
  const hasSecret = JSON.stringify(fleet.after ?? {}).includes("[secret]");
  const mayDiffer = hasSecret && members.some(({ action }) => action === "replace");
  if (isDeepStrictEqual(fleet.before, fleet.after) && !mayDiffer) return { before };

  const after = will?.cost ?? sum([now, ...members.map(({ difference }) => difference)]);
  const count =
    billing.length + total(members.map(({ starts, stops }) => Number(!!starts) - Number(!!stops)));
  const urn = fleet.urns.at(-1) ?? "";
  const change: PricedChange = {
    ...ownerOf(urn),
    urn,
    action: "scale",
    stops: was?.gpu ?? billing[0] ?? null,
    starts:
      will?.gpu ?? members.find(({ starts }) => starts)?.starts ?? (count > 0 ? billing[0] : null) ?? null,
    detail: `${was ? was.bounds : billing.length} → ${will ? will.bounds : count} GPUs`,
    notes: ["It is priced from its min to its max, as an average over its schedule.", ...(will?.notes ?? [])],
    difference: minus(after, before),
  };
  return { before, change };
}

async function priceBounds(
  connection: Connection,
  { scale, next, ...inputs }: Properties,
): Promise<{ cost: Range; gpu: PricedGpu; bounds: string; notes: string[] }> {
  const { count, ...changed } = isObject(next) ? next : { count: next ?? 0 };
  const { gpu, notes } = await priceNewRental(connection, inputsOf(inputs));
  const { gpu: staged } = await priceNewRental(connection, inputsOf({ ...inputs, ...changed }));
  // The first members are those of `next`. NaN if it is hidden.
  const staging = Number(count);
  const windows = hoursByBounds(parseScale(scale));
  const priceAt = (size: number, price: "perHourGbp" | "mostPerHourGbp"): number => {
    const first = Math.min(size, staging || 0);
    return first * (staged[price] ?? 0) + (size - first) * (gpu[price] ?? 0);
  };
  const least = total(windows.map(({ min, hours }) => priceAt(min, "perHourGbp") * hours));
  const most = total(windows.map(({ max, hours }) => priceAt(max, "mostPerHourGbp") * hours));
  const hasTop = staging >= 0 && gpu.mostPerHourGbp !== null && staged.mostPerHourGbp !== null;
  const cost = range(total([least / HOURS_A_MONTH]), hasTop ? total([most / HOURS_A_MONTH]) : null);
  const bounds = `${Math.min(...windows.map(({ min }) => min))}-${windows[0]?.max}`;
  return { cost, gpu, bounds, notes };
}
