import { SimulatedRental, timestamp } from "./rental";
import { type Call, Refusal, type Route } from "./route";
import { defaultPlacement } from "./stock";

const permission = "gpu_rental";

export const computeRoutes: Route[] = [
  { name: "GET /compute/catalogue", permission, answer: ({ world }) => world.catalogue },
  { name: "GET /compute/models", permission, answer: ({ world }) => world.models },
  { name: "GET /compute/spend", permission, answer: spend },
  {
    name: "GET /compute/instances",
    permission,
    answer: ({ world, organisation }) => world.snapshots(organisation, world.now() - world.listLagMs),
  },
  { name: "GET /compute/instances/{id}", permission, answer: find },
  { name: "GET /compute/instances/{id}/audit", permission, answer: audit },
  { name: "POST /compute/instances", permission, privileged: true, status: 202, answer: rent },
  {
    name: "DELETE /compute/instances/{id}",
    permission,
    privileged: true,
    answer(call) {
      call.world.stop(find(call).record.id, "api");
      return find(call);
    },
  },
];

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
      gpu_model_id: rental.record.gpuModelId,
      label: rental.record.label,
      tier_label: rental.record.tierLabel,
      status: rental.status,
      price_per_hour_gbp: rental.record.pricePerHourGbp,
      hours: rental.hours(since),
      cost_gbp: rental.cost(since),
      started_at: timestamp(rental.startedAt),
      stopped_at: timestamp(rental.stoppedAt),
    })),
  };
}

function rent(call: Call): SimulatedRental {
  const { world, key, organisation } = call;
  const waitMs = (world.lastPostAt.get(key) ?? -Infinity) + world.rentIntervalSeconds * 1000 - world.now();
  if (waitMs > 0) {
    throw new Refusal(429, "One rental a minute", {
      headers: { "retry-after": `${Math.ceil(waitMs / 1000)}` },
    });
  }
  // A call counts against the limit whether or not it rents.
  world.lastPostAt.set(key, world.now());

  const {
    gpu_model_id: gpuModelId,
    tier_id: tierId,
    models = [],
    name,
  } = (call.body ?? {}) as Record<string, unknown>;
  if (typeof gpuModelId !== "string" || typeof tierId !== "string" || !Array.isArray(models)) {
    throw new Refusal(422, "gpu_model_id and tier_id are required, and models must be an array");
  }
  const known = world.models.flatMap(({ variants }) => variants);
  const variants = models.map((id) => known.find(({ variant_id }) => variant_id === id));
  if (variants.includes(undefined)) throw new Refusal(400, "Unrecognised model");

  const tier = world.catalogue
    .find((gpu) => gpu.gpu_model_id === gpuModelId)
    ?.tiers.find((tier) => tier.tier_id === tierId);
  if (tier?.allowed === false) throw new Refusal(403, "The jurisdiction floor rules out this tier");
  if (variants.some((variant) => (variant?.min_ram_gb ?? 0) > (tier?.max_ram_gb ?? Infinity))) {
    throw new Refusal(400, "No machine with this GPU has enough system memory");
  }
  if (spend(call).month_to_date_gbp >= (world.monthlyBudgetGbp ?? Infinity)) {
    throw new Refusal(402, "The monthly budget has been reached");
  }
  if (!tier || tier.available === false) throw new Refusal(409, "No capacity for this GPU in this tier");

  const id = world.rent({
    gpuModelId,
    tierId,
    models: models as string[],
    name: name as string | undefined,
    organisation,
  });
  return find({ ...call, id });
}
