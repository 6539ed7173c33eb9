import * as pendra from "pulumi-pendra";

const args = { gpuModelId: "gpu_l4_24", tierId: "uk_region", models: ["qwen3.5:4b"], drainSeconds: 3 };
const gpus = Array.from(
  { length: Number(process.env.GPUS) },
  (_, index) => new pendra.RentedGpu(`gpu-${index}`, args),
);

export const workerIds = gpus.map((gpu) => gpu.workerId);
