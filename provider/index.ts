export { ApiError, NetworkError, ReplyError } from "./api/errors";
export type { Gpu, Model, Placement, Rental, Spend, SpendLine, Tier, Variant } from "./api/schemas/compute";
export type { InflightRequest, UsageLog, UsageTotals } from "./api/schemas/usage";
export type { Worker, WorkerEvent, WorkerPower, WorkerVersion } from "./api/schemas/workers";
export { PendraError } from "./base/errors";
export type { Scale, ScaleWindow } from "./component/scale";
export type { Offer } from "./core/offers/offers";
export * from "./dynamic/data-sources";
export { GpuFleet, type GpuFleetArgs, type GpuFleetNext, type GpuFleetOptions } from "./dynamic/gpu-fleet";
export { DynamicProvider } from "./dynamic/config";
export { RentedGpu, type RentedGpuArgs } from "./dynamic/rented-gpu";
export type {
  GetInflightRequestsArgs,
  GetOffersArgs,
  GetRentalArgs,
  GetUsageArgs,
  GetUsageBreakdownArgs,
  GetUsageLogsArgs,
  GetWorkerEventsArgs,
  GetWorkerPowerArgs,
} from "./queries/arguments";
export type { PlacementValue } from "./state/input-table";
