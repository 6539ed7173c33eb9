import * as pendra from "pulumi-pendra";

const model = "qwen3.5:4b";

const gpu = new pendra.RentedGpu("inference", {
  tierId: "uk_region",
  models: [model],
  maxPricePerHourGbp: 1.5,
  // These paths are the simulator's. `npx pulumi-pendra doctor` prints those of Pendra's real record.
  requirePlacement: { delivered_tier_id: "uk_region", "operator.domicile": "GB" },
});

export const evidence = {
  rentalId: gpu.id,
  workerId: gpu.workerId,
  startedAt: gpu.startedAt,
  placement: gpu.placement,
};

// Pendra routes by model, so the evidence is whole only while no other worker serves the same one.
export const otherWorkersWithModel = gpu.workerId.apply(async (ours) =>
  (await pendra.getWorkers())
    .filter(({ workerId, status }) => workerId !== ours && status !== "offline")
    .filter(({ models }) => models?.some(({ id }) => id === model))
    .map(({ workerId }) => workerId),
);
