import * as pulumi from "@pulumi/pulumi";
import * as pendra from "pulumi-pendra";

const config = new pulumi.Config();

const fleet = new pendra.GpuFleet("chat", {
  count: 6,
  maxSurge: 2,
  tierId: "uk_region",
  models: (config.get("models") ?? "qwen3.5:4b").split(","),
  next: { count: config.getNumber("canaries") ?? 0, models: ["qwen3.5:4b", "qwen3.6:27b"] },
});

export const workerIds = fleet.workerIds;
export const pricePerHourGbp = fleet.pricePerHourGbp;
