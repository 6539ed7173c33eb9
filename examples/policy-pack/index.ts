import { pendraPolicyPack } from "pulumi-pendra/policy";

pendraPolicyPack({
  allowedTiers: ["uk_region"],
  maxPricePerHourGbp: 2,
  maxGpus: 2,
  maxStackPricePerHourGbp: 4,
});
