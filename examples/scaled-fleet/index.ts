import * as pendra from "pulumi-pendra";

// Each `pulumi up` sizes the fleet from Pendra's usage log and queues, so run one every five minutes.
const fleet = new pendra.GpuFleet("chat", {
  tierId: "uk_region",
  models: ["qwen3.5:4b"],
  scale: { min: 1, max: 8 },
});

export const size = fleet.size;
export const pricePerHourGbp = fleet.pricePerHourGbp;
export const inferenceUrl = fleet.inferenceUrl;
