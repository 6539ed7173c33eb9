export { ApiError, NetworkError, ReplyError } from "./api/errors";
export { PendraError } from "./base/errors";
export type { Gpu, Model, Placement, Rental, Spend, SpendLine, Tier, Variant } from "./api/schemas/compute";
export type { InflightRequest, UsageLog, UsageTotals } from "./api/schemas/usage";
export type { Worker, WorkerEvent, WorkerPower, WorkerVersion } from "./api/schemas/workers";
export * from "./dynamic/data-sources";
export type { GetOffersArgs, GetRentalArgs } from "./queries/compute";
export type {
  GetInflightRequestsArgs,
  GetUsageArgs,
  GetUsageBreakdownArgs,
  GetUsageLogsArgs,
} from "./queries/usage";
export type { GetWorkerEventsArgs, GetWorkerPowerArgs } from "./queries/workers";
export type { Scale, ScaleWindow } from "./component/scale";
export type { Offer } from "./core/offers/offers";
export type { RentedGpuArgs } from "./dynamic/args";
export { DynamicProvider } from "./dynamic/provider";
export type { PlacementValue } from "./state/input-table";
export { GpuFleet } from "./dynamic/gpu-fleet";
export type { GpuFleetArgs, GpuFleetNext, GpuFleetOptions } from "./dynamic/gpu-fleet";
export { RentedGpu } from "./dynamic/rented-gpu";
