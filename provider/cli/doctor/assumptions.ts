import type { Gpu, Placement, Rental, Spend } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { parseTime } from "../../base/clock";
import { distinct } from "../../base/collections";
import { includesId } from "../../base/ids";
import { listed } from "../../base/text";
import { fieldsOf } from "../../core/limits/limits";
import { allowedTiers, rankOf } from "../../core/offers/ids";
import { isUp, needsStopping } from "../../core/rental/status";
import { claimIn } from "../../core/renting/tracing";
import { modelsOf } from "../../core/serving/condition";

export interface Diagnosis {
  check: string;
  result: "ok" | "note" | "fail";
  detail: string;
}

export interface Replies {
  catalogue: Gpu[];
  spend?: Spend;
  rentals?: Rental[];
  workers?: Worker[];
  placement?: Placement;
  /** The current stack's rentals that have a claim. */
  claimed: { workerId?: string; claim?: string }[];
}

const NEEDS_RENTAL = "Not checked: run this again in a stack that has a GPU running.";

/** Holds real replies against what the provider assumes where Pendra's documentation is silent. */
export function checkAssumptions(replies: Replies): Diagnosis[] {
  const { catalogue, spend, rentals = [], workers, placement, claimed } = replies;
  const running = rentals.filter(isUp);
  const lines = new Set(spend?.lines.filter(needsStopping).map(({ rentalId }) => rentalId));
  const listedIds = new Set(rentals.map(({ id }) => id));
  const served = new Map(workers?.map((worker) => [worker.workerId, modelsOf(worker)]));
  const ids = (some: Rental[]): string[] => some.map(({ id }) => id);

  const statuses = distinct(rentals.map(({ status }) => status));
  const isMatchable = ({ gpuModelId, requestedTierId, models, createdAt }: Rental): unknown =>
    gpuModelId && requestedTierId && models && parseTime(createdAt);
  const misnamed = running.filter(({ workerId, models }) =>
    models?.some((model) => !includesId(served.get(workerId ?? "") ?? [], model)),
  );

  // A lost rental is known by the end of its worker's name, so Pendra must keep that as it was ordered.
  const claims = new Map(claimed.map(({ workerId, claim }) => [workerId, claim]));
  const named = workers?.filter(({ workerId }) => claims.has(workerId)) ?? [];
  const renamed = named.filter(({ workerId, workerName }) => claimIn(workerName) !== claims.get(workerId));
  const paths = [...fieldsOf(placement ?? {})].map(([path, value]) => `${path} = ${JSON.stringify(value)}`);

  return [
    assume("statuses", rentals.length, "Only documented statuses were seen.", {
      note: "These count as neither ready nor gone",
      exceptions: statuses.filter((status) => !["provisioning", "running", "stopped"].includes(status)),
    }),
    assume("recovery", rentals.length, "Listed rentals have their GPU, tier, models and time.", {
      fail: "An unanswered POST couldn't be matched to these, which lack a GPU, tier, models or time",
      exceptions: ids(rentals.filter((rental) => !isMatchable(rental))),
    }),
    assume("list", lines.size, "Every live rental on the bill is listed.", {
      note: "The list lags or leaves out",
      exceptions: [...lines.difference(listedIds)],
    }),
    assume("bill", spend && running.length, "Every running rental is on the bill.", {
      fail: "The bill has no live line for",
      exceptions: ids(running).filter((id) => !lines.has(id)),
    }),
    assume("worker models", workers && running.length, "Workers list models by variant id.", {
      note: "These rentals' workers lack a model, or spell it otherwise",
      exceptions: ids(misnamed),
    }),
    assume("claims", named.length, "Workers keep the claim at the end of their names.", {
      fail: "A lost rental couldn't be recognised, since these workers' names don't end in their claims",
      exceptions: renamed.map(({ workerId }) => workerId),
    }),
    assume("audit record", placement && 1, `Paths for requirePlacement: ${paths.join(", ")}`),
    checkFloor(catalogue),
  ];
}

/** With exceptions, the result is a `fail` or a `note`, whichever has the words for it. */
function assume(
  check: string,
  examples: number | undefined,
  holds: string,
  { fail, note, exceptions = [] }: { fail?: string; note?: string; exceptions?: string[] } = {},
): Diagnosis {
  if (!examples) return { check, result: "note", detail: NEEDS_RENTAL };
  if (exceptions.length === 0) return { check, result: "ok", detail: holds };
  return { check, result: fail ? "fail" : "note", detail: `${fail ?? note}: ${listed(exceptions)}.` };
}

function checkFloor(catalogue: Gpu[]): Diagnosis {
  const allowed = allowedTiers(catalogue);
  const strictest = Math.max(...allowed.map((tierId) => rankOf(tierId, catalogue) || 0));
  const weaker = allowed.filter((tierId) => rankOf(tierId, catalogue) < strictest);
  return assume("jurisdiction floor", 1, `The allowed tiers are: ${listed(allowed)}.`, {
    note: "Pendra routes by model, so if residency matters, raise the floor in its console. Weaker tiers are still allowed",
    exceptions: weaker,
  });
}
