import { type RentalOrder, SimulatedRental, timestamp } from "./rental";
import { type Call, Refusal, type Routes } from "./route";
import { defaultPlacement } from "./stock";

export const computeRoutes: Routes = {
  "GET /compute/catalogue": ({ world }) => world.catalogue,
  "GET /compute/models": ({ world }) => world.models,
  "GET /compute/spend": spend,
  "GET /compute/instances": ({ world, organisation }) =>
    world.snapshots(organisation, world.now() - world.listLagMs),
  "GET /compute/instances/{id}": find,
  "GET /compute/instances/{id}/audit": audit,
  "POST /compute/instances": rent,
  "DELETE /compute/instances/{id}"(call) {
    call.world.stop(find(call).record.id, "api");
    return find(call);
  },
};

function find({ world, organisation, id }: Call): SimulatedRental {
  const record = world.records.find((record) => record.id === id);
  if (record?.organisation !== organisation || record.forgotten) throw new Refusal(404, "Instance not found");
  return new SimulatedRental(record, world.now());
}

function audit(call: Call): object {
  const { isPlaced, record } = find(call);
  if (!isPlaced) throw new Refusal(404, "The instance has not been placed");
  return record.boot.placement ?? defaultPlacement(record.tierId);
}

function spend({ world, organisation }: Call): { month_to_date_gbp: number; [field: string]: unknown } {
  const today = new Date(world.now());
  const since = Date.UTC(today.getUTCFullYear(), today.getUTCMonth());
  // Whether a rental is on the bill before it connects isn't documented, so this gives the least help.
  const billed = world
    .snapshots(organisation)
    .filter(({ startedAt, stoppedAt }) => startedAt !== undefined && (stoppedAt ?? since) >= since);
  return {
    period_start: timestamp(since),
    month_to_date_gbp: Math.round(billed.reduce((sum, rental) => sum + rental.cost(since), 0) * 100) / 100,
    monthly_budget_gbp: world.monthlyBudgetGbp,
    active_count: billed.filter(({ status }) => status === "running").length,
    lines: billed.map((rental) => ({
      rental_id: rental.record.id,
      ...rental.summary(),
      hours: rental.hours(since),
      cost_gbp: rental.cost(since),
    })),
  };
}

function rent(call: Call): SimulatedRental {
  const { world, key, organisation } = call;
  const waitMs = (world.lastPostAt.get(key) ?? -Infinity) + world.rentIntervalSeconds * 1000 - world.now();
  const headers = { "retry-after": `${Math.ceil(waitMs / 1000)}` };
  if (waitMs > 0) throw new Refusal(429, "One rental a minute", { headers });
  // A call counts against the limit whether or not it rents.
  world.lastPostAt.set(key, world.now());

  const { gpu_model_id: gpuModelId, tier_id: tierId, models = [], name } = call.body;
  if (typeof gpuModelId !== "string" || typeof tierId !== "string" || !Array.isArray(models))
    throw new Refusal(422, "gpu_model_id and tier_id are required, and models must be an array");
  const known = world.models.flatMap(({ variants }) => variants);
  const variants = models.map((id) => known.find(({ variant_id }) => variant_id === id));
  if (variants.includes(undefined)) throw new Refusal(400, "Unrecognised model");

  const { tier } = world.offer(gpuModelId, tierId);
  if (tier?.allowed === false) throw new Refusal(403, "The jurisdiction floor rules out this tier");
  if (variants.some((variant) => (variant?.min_ram_gb ?? 0) > (tier?.max_ram_gb ?? Infinity)))
    throw new Refusal(400, "No machine with this GPU has enough system memory");
  if (spend(call).month_to_date_gbp >= (world.monthlyBudgetGbp ?? Infinity))
    throw new Refusal(402, "The monthly budget has been reached");
  if (!tier || tier.available === false) throw new Refusal(409, "No capacity for this GPU in this tier");
  return find({ ...call, id: world.rent({ gpuModelId, tierId, models, name, organisation } as RentalOrder) });
}
