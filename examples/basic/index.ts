import * as pendra from "pulumi-pendra";

const gpu = new pendra.RentedGpu("inference", {
  gpuModelId: "gpu_l4_24",
  tierId: "uk_region",
  models: ["qwen3.5:4b"],
});

export const workerId = gpu.workerId;
export const placement = gpu.placement;
