import { sameIds } from "../../base/ids";
import { listed } from "../../base/text";
import { type Budget, projectBill } from "../../core/bill";
import type { Connection } from "../../core/connection";
import { needsStopping } from "../../core/rental/status";
import { fleetUrnOf } from "../stacks/fleets";
import { readInventory } from "../stacks/inventory";
import { holdersOf, stackNameOf } from "../stacks/read";
import { findChanges } from "./changes";
import type { StackPreview, Step } from "./preview";
import { inputsOf, type PricedGpu } from "./price";
import { minus, type PricedChange, type Range, rangeOf, sum } from "./range";
import { priceScaled, scaledFleets } from "./scaled";

export interface Estimate {
  stacks: string[];
  changes: PricedChange[];
  before: Range;
  after: Range;
  difference: Range;
  /** How many GPUs have no price, and count as nothing in `perHourGbp`. */
  unpriced: number;
  /** After the change. */
  budget: Budget;
  /** Why some stacks are left out of every figure. */
  failures: string[];
}

export async function estimate(
  connection: Connection,
  previews: StackPreview[],
  failures: string[] = [],
): Promise<Estimate> {
  const { rentals, spend } = await readInventory(connection);
  const changes: PricedChange[] = [];
  const billing = new Map<string | null, PricedGpu>();
  const fleets: Range[] = [];
  for (const { preview, stack } of previews) {
    const found = await findChanges(connection, rentals, { preview, stack });
    const steps = new Map(preview.steps.map((step) => [step.urn, step]));
    const priced = found.changes.map((change) => ({
      ...change,
      detail: change.action === "replace" ? causeOf(steps.get(change.urn)) : null,
      difference: minus(rangeOf(change.starts), rangeOf(change.stops)),
    }));
    const scaled = scaledFleets(preview, stack);
    const holders = holdersOf([stack]);
    const fleetOf = (urn: string = ""): unknown =>
      scaled.find(({ urns }) => urns.includes(fleetUrnOf(urn) ?? ""));
    const changesOf = Map.groupBy(priced, ({ urn }) => fleetOf(urn));
    const gpusOf = Map.groupBy(found.billing, ({ rentalId }) =>
      fleetOf(holders.get(rentalId ?? "")?.[0]?.urn),
    );
    changes.push(...(changesOf.get(undefined) ?? []));
    for (const gpu of gpusOf.get(undefined) ?? []) billing.set(gpu.rentalId, gpu);
    for (const fleet of scaled) {
      const [gpus = [], members = []] = [gpusOf.get(fleet), changesOf.get(fleet)];
      const { before, change } = await priceScaled(connection, fleet, gpus, members);
      fleets.push(before);
      if (change) changes.push(change);
    }
  }

  const before = sum([...fleets, ...[...billing.values()].map(rangeOf)]);
  const difference = sum(changes.map((change) => change.difference));
  const gpus = [...billing.values(), ...changes.map(({ starts }) => starts)];
  const unpriced = gpus.filter((gpu) => gpu?.perHourGbp === null).length;
  const prices = [...rentals.values()].filter(needsStopping).map((rental) => rental.pricePerHourGbp);
  const unknownPrices = unpriced > 0 ? [null] : [];
  const budget = projectBill(
    spend,
    [...prices, difference.perHourGbp, ...unknownPrices],
    connection.serverNow(),
  );
  const stacks = previews.map(({ preview }) => stackNameOf(preview.urn));
  return {
    stacks,
    changes,
    before,
    after: sum([before, difference]),
    difference,
    unpriced,
    budget,
    failures,
  };
}

/** It goes by the top of the range, so that neither a fallback nor a hidden input gets round it. */
export function isWithin({ difference, failures }: Estimate, maxIncreaseGbp: number): boolean {
  return failures.length === 0 && (difference.mostPerMonthGbp ?? Infinity) <= maxIncreaseGbp;
}

/** The change of models, or else the inputs that ask for the replacement. */
function causeOf(step: Step | undefined): string | null {
  const [from, to] = [step?.oldState, step?.newState].map((state) => inputsOf(state?.inputs).values?.models);
  if (from && to && !sameIds(from, to)) return `${listed(from)} → ${listed(to)}`;
  const reasons = step?.replaceReasons?.filter((name) => !/^(gpuModelId|tierId|__.*)$/.test(name)) ?? [];
  return reasons.map((name) => (name === "status" ? "it isn't serving" : `new ${name}`)).join(", ") || null;
}
