import { Gauge, Registry } from "prom-client";
import { parseTime, SECOND } from "../../base/clock";
import { attempt, PendraError, unlessFailed } from "../../base/errors";
import { printable } from "../../base/text";
import { type CommandResult, connect } from "../command";
import { writeWhole } from "../files";
import type { StackOptions } from "../stacks/read";
import { type GpuStatus, PROBLEM_KINDS, SOURCES, type Status } from "../status/shape";
import { note } from "../terminal/output";
import { readStatus } from "./status";

type Labels = Record<string, string | null>;
type Value = number | boolean | null | undefined;

/** It exits with 0 whenever it has printed, since a collector must get the reading that says what failed. */
export async function run(options: StackOptions & { output?: string }): Promise<CommandResult> {
  const status = await attempt(readStatus(connect(), options, true));
  if (status instanceof PendraError) note(status.message);
  else for (const { kind, detail } of status.problems) if (kind === "unreadable") note(detail);
  const text = await asMetrics(unlessFailed(status), Date.now());
  if (options.output !== undefined) writeWhole({ [options.output]: text });
  return { text: () => (options.output === undefined ? text : "") };
}

/** A value that isn't known has no sample. */
export function asMetrics(status: Status | undefined, now: number): Promise<string> {
  const registry = new Registry();
  const gaugesOf =
    <Row>(rows: readonly Row[], labelsOf: (row: Row) => Labels = () => ({})) =>
    (name: string, help: string, valueOf: (row: Row) => Value): void => {
      let gauge: Gauge | undefined;
      for (const row of rows) {
        const value = Number(valueOf(row) ?? NaN);
        if (Number.isNaN(value)) continue;
        const labels = Object.entries(labelsOf(row));
        const labelNames = labels.map(([label]) => label);
        gauge ??= new Gauge({ name: `pendra_${name}`, help, labelNames, registers: [registry] });
        gauge.labels(...labels.map(([, text]) => printable(text ?? ""))).set(value);
      }
    };

  gaugesOf([now])("read_timestamp_seconds", "When this reading was taken.", () => now / SECOND);
  const source = gaugesOf(SOURCES, (source) => ({ source }));
  source(
    "read_success",
    "Whether a source was read in full.",
    (name) => status?.unread.includes(name) === false,
  );
  if (!status) return registry.metrics();

  const gpusWith = (labelsOf: (gpu: GpuStatus) => Labels): ReturnType<typeof gaugesOf<GpuStatus>> =>
    gaugesOf(status.gpus, (gpu) => {
      const { stack, fleet, resource, rentalId } = gpu;
      return { stack, fleet, resource, rental_id: rentalId, ...labelsOf(gpu) };
    });
  const info = gpusWith(({ workerName: worker, gpuModelId: gpu, tierId: tier }) => ({ worker, gpu, tier }));
  info("gpu_info", "A live GPU.", () => 1);
  gpusWith(({ health }) => ({ health }))("gpu_health", "A GPU's health, as its label.", () => 1);
  const gpu = gpusWith(() => ({}));
  gpu("gpu_hourly_price_gbp", "What a GPU costs an hour.", (row) => row.pricePerHourGbp);
  gpu("gpu_running_requests", "Requests that a GPU is running.", (row) => row.runningRequests);
  gpu("gpu_queued_requests", "Requests that wait for a GPU.", (row) => row.queuedRequests);
  gpu("gpu_slots", "Requests that a GPU can run at once.", (row) => row.slots);

  const fleet = gaugesOf(status.fleets, ({ stack, name }) => ({ stack, fleet: name }));
  fleet("fleet_size", "A fleet's members.", (row) => row.size);
  fleet("fleet_min_size", "The fewest members that a fleet may have now.", (row) => row.min);
  fleet("fleet_max_size", "The most members that a fleet may have now.", (row) => row.max);
  fleet("fleet_serving_members", "A fleet's members that serve.", (row) => row.serving);
  fleet("fleet_busy_slots", "A scaled fleet's load.", (row) => row.load);

  const bill = gaugesOf([status]);
  const spent = status.unread.includes("rentals") ? null : status.monthToDateGbp;
  bill("month_spend_gbp", "The organisation's GPU bill for this month so far.", () => spent);
  bill("month_budget_gbp", "The organisation's budget for a month.", (row) => row.monthlyBudgetGbp);
  const runsOutAt = parseTime(status.budgetRunsOutAt) / SECOND;
  bill("budget_exhaustion_timestamp_seconds", "When the budget runs out at this rate.", () => runsOutAt);

  const problems = gaugesOf(PROBLEM_KINDS, (kind) => ({ kind }));
  // A count of none proves nothing while a source is unread.
  problems("problems", "Things that need a person.", (kind) => {
    const count = status.problems.filter((problem) => problem.kind === kind).length;
    return count > 0 || status.unread.length === 0 ? count : undefined;
  });
  return registry.metrics();
}
