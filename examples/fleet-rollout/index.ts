import * as pulumi from "@pulumi/pulumi";
import * as pendra from "pulumi-pendra";

// Raise `moved` by one and run `pulumi up`, until it reaches the count. Each step rents one GPU, and stops one
// when the new one serves. Then make the new model the main one and drop `next`, which changes nothing.
const config = new pulumi.Config();

const fleet = new pendra.GpuFleet("chat", {
  count: 6,
  tierId: "uk_region",
  gpuModelId: ["gpu_l4_24", "gpu_l40s_48"],
  models: [config.get("model") ?? "qwen3.5:4b"],
  next: { count: config.getNumber("moved") ?? 0, models: ["qwen3.6:27b"] },
});

export const workerIds = fleet.workerIds;
export const pricePerHourGbp = fleet.pricePerHourGbp;
