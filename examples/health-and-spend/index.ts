import * as pulumi from "@pulumi/pulumi";
import * as pendra from "pulumi-pendra";

// The key needs the "Usage & workers" permission as well as "GPU rental".
const workers = pendra.getWorkersOutput();
const spend = pendra.getSpendOutput();

export const unhealthy = workers.apply((all) =>
  all
    .filter(({ status }) => status !== "healthy")
    .map(({ workerName, status }) => `${workerName}: ${status}`),
);

export const outdated = pulumi
  .all([workers, pendra.getLatestWorkerVersionOutput()])
  .apply(([all, latest]) =>
    all.filter(({ version }) => version !== latest.version).map(({ workerName }) => workerName),
  );

export const outages = pendra
  .getWorkerEventsOutput({ eventType: "disconnected", limit: 200 })
  .apply((events) => events.filter(({ transient }) => !transient).length);

export const monthToDateGbp = spend.monthToDateGbp;
export const budgetLeftGbp = spend.apply(({ monthlyBudgetGbp: budget, monthToDateGbp: spent }) =>
  typeof budget === "number" ? budget - (spent ?? 0) : "no cap",
);
