import type { InflightRequest, UsageLog, UsageTotals } from "../api/schemas/usage";
import { dataSource, outputForm } from "./source";

/** The arguments of `getInflightRequests`. */
export interface GetInflightRequestsArgs {
  /** Only this worker's requests. */
  workerId?: string;
}

/** The requests that your workers are running now, oldest first. Needs `usage:read`. */
export const getInflightRequests = dataSource<GetInflightRequestsArgs, InflightRequest[]>(
  "getInflightRequests",
  (api) => api.call(api.endpoints.inflight(api.args({ optional: ["workerId"] }).workerId)),
);
/** The requests that your workers are running now, as an Output. It takes Inputs. */
export const getInflightRequestsOutput = outputForm(getInflightRequests);

/** The arguments of `getUsageLogs`. */
export interface GetUsageLogsArgs extends GetInflightRequestsArgs {
  /** How many rows at most: any whole number, or `Infinity`. The default is 50. */
  limit?: number;
}

/** Finished requests, newest first. It pages by itself, and no row comes twice. Needs `usage:read`. */
export const getUsageLogs = dataSource<GetUsageLogsArgs, UsageLog[]>("getUsageLogs", (api) => {
  const { workerId, limit } = api.args({ optional: ["workerId", "limit"] });
  return api.page("logs", (page) => api.endpoints.usageLogs(page, workerId), limit);
});
/** Finished requests, newest first, as an Output. It takes Inputs. */
export const getUsageLogsOutput = outputForm(getUsageLogs);

/** The arguments of `getUsageSummary` and `getDailyUsage`. */
export interface GetUsageArgs {
  /** How many days to add up, from 1 to 365. The default is 30. */
  days?: number;
}

/** Total requests, tokens and images over a period. Needs `usage:read`. */
export const getUsageSummary = dataSource<GetUsageArgs, UsageTotals>("getUsageSummary", (api) =>
  api.call(api.endpoints.usageTotals("summary", api.args({ optional: ["days"] }))),
);
/** Total requests, tokens and images over a period, as an Output. It takes Inputs. */
export const getUsageSummaryOutput = outputForm(getUsageSummary);

/** Total requests, tokens and images for each day of a period. Needs `usage:read`. */
export const getDailyUsage = dataSource<GetUsageArgs, UsageTotals>("getDailyUsage", (api) =>
  api.call(api.endpoints.usageTotals("daily", api.args({ optional: ["days"] }))),
);
/** Totals for each day of a period, as an Output. It takes Inputs. */
export const getDailyUsageOutput = outputForm(getDailyUsage);

/** The arguments of `getUsageBreakdown`. */
export interface GetUsageBreakdownArgs extends GetUsageArgs {
  /** What to rank by. The default is `"tokens"`. */
  sort?: "tokens" | "requests";
}

/** Totals for the top 10 models and the top 10 workers. Needs `usage:read`. */
export const getUsageBreakdown = dataSource<GetUsageBreakdownArgs, UsageTotals>(
  "getUsageBreakdown",
  (api) => {
    const { days, sort } = api.args({ optional: ["days", "sort"] });
    // Pendra documents no value for its default order.
    return api.call(
      api.endpoints.usageTotals("breakdown", { days, sort: sort === "requests" ? sort : undefined }),
    );
  },
);
/** Totals for the top models and workers, as an Output. It takes Inputs. */
export const getUsageBreakdownOutput = outputForm(getUsageBreakdown);
