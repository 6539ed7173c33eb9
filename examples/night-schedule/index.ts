import * as pulumi from "@pulumi/pulumi";
import * as pendra from "pulumi-pendra";

// A cron expression that matches every minute of the working day, from 07:00 to 18:59.
const during = new pulumi.Config().get("awake") ?? "* 7-18 * * MON-FRI";

// Run `pulumi up` every five minutes. By day the fleet follows its load, and by night it has no GPU.
const fleet = new pendra.GpuFleet("chat", {
  tierId: "uk_region",
  models: ["qwen3.5:4b"],
  scale: { min: 0, max: 0, schedule: [{ during, timeZone: "Europe/London", min: 2, max: 6 }] },
});

export const pricePerHourGbp = fleet.pricePerHourGbp;
export const inferenceUrl = fleet.inferenceUrl;
