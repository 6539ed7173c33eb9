import type { Gpu, Placement, Rental, Spend } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { parseTime } from "../../base/clock";
import { includesId } from "../../base/ids";
import { listed } from "../../base/text";
import { fieldsOf } from "../../core/limits/limits";
import { allowedOffers } from "../../core/offers/offers";
import { rankOf } from "../../core/offers/tiers";
import { isUp, needsStopping } from "../../core/rental/status";
import { claimIn } from "../../core/renting/claim";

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
export function checkAssumptions({
  catalogue,
  spend,
  rentals = [],
  workers,
  placement,
  claimed,
}: Replies): Diagnosis[] {
  const running = rentals.filter(isUp);
  const lines = new Set(spend?.lines.filter(needsStopping).map(({ rentalId }) => rentalId));
  const listedIds = new Set(rentals.map(({ id }) => id));
  const served = new Map(
    workers?.map(({ workerId, models }) => [workerId, (models ?? []).map(({ id }) => id ?? "")]),
  );
  const ids = (some: Rental[]): string[] => some.map(({ id }) => id);

  const statuses = [...new Set(rentals.map(({ status }) => status))];
  const unrecoverable = rentals.filter(
    (rental) =>
      !rental.gpuModelId || !rental.requestedTierId || !rental.models || !parseTime(rental.createdAt),
  );
  const misnamed = running.filter(({ workerId, models }) =>
    models?.some((model) => !includesId(served.get(workerId ?? "") ?? [], model)),
  );

  return [
    assume(
      "statuses",
      rentals.length,
      statuses.filter((status) => !["provisioning", "running", "stopped"].includes(status)),
      "note",
      "Only documented statuses were seen.",
      "These count as neither ready nor gone",
    ),
    assume(
      "recovery",
      rentals.length,
      ids(unrecoverable),
      "fail",
      "Listed rentals have their GPU, tier, models and time.",
      "An unanswered POST couldn't be matched to these, which lack a GPU, tier, models or time",
    ),
    assume(
      "list",
      lines.size,
      [...lines].filter((id) => !listedIds.has(id)),
      "note",
      "Every live rental on the bill is listed.",
      "The list lags or leaves out",
    ),
    assume(
      "bill",
      spend ? running.length : 0,
      ids(running).filter((id) => !lines.has(id)),
      "fail",
      "Every running rental is on the bill.",
      "The bill has no live line for",
    ),
    assume(
      "worker models",
      workers ? running.length : 0,
      ids(misnamed),
      "note",
      "Workers list models by variant id.",
      "These rentals' workers lack a model, or spell it otherwise",
    ),
    checkClaims(claimed, workers),
    placement
      ? {
          check: "audit record",
          result: "ok",
          detail: `Paths for requirePlacement: ${[...fieldsOf(placement)].map(([path, value]) => `${path} = ${JSON.stringify(value)}`).join(", ")}`,
        }
      : { check: "audit record", result: "note", detail: NEEDS_RENTAL },
    checkFloor(catalogue),
  ];
}

/** A lost rental is known by the end of its worker's name, so Pendra must keep that as it was ordered. */
function checkClaims(claimed: Replies["claimed"], workers: Worker[] = []): Diagnosis {
  const named = claimed.flatMap(({ workerId, claim }) =>
    workers.filter((worker) => worker.workerId === workerId).map((worker) => ({ ...worker, claim })),
  );
  return assume(
    "claims",
    named.length,
    named.filter(({ workerName, claim }) => claimIn(workerName) !== claim).map(({ workerId }) => workerId),
    "fail",
    "Workers keep the claim at the end of their names.",
    "A lost rental couldn't be recognised, since these workers' names don't end in their claims",
  );
}

function assume(
  check: string,
  examples: number,
  exceptions: string[],
  ifBroken: Diagnosis["result"],
  holds: string,
  broken: string,
): Diagnosis {
  if (examples === 0) return { check, result: "note", detail: NEEDS_RENTAL };
  return exceptions.length === 0
    ? { check, result: "ok", detail: holds }
    : { check, result: ifBroken, detail: `${broken}: ${listed(exceptions)}.` };
}

function checkFloor(catalogue: Gpu[]): Diagnosis {
  const allowed = [...new Set(allowedOffers(catalogue).map(({ tierId }) => tierId))];
  const strictest = Math.max(...allowed.map((tierId) => rankOf(tierId, catalogue) || 0));
  const weaker = allowed.filter((tierId) => rankOf(tierId, catalogue) < strictest);
  return weaker.length === 0
    ? { check: "jurisdiction floor", result: "ok", detail: `The allowed tiers are: ${listed(allowed)}.` }
    : {
        check: "jurisdiction floor",
        result: "note",
        detail: `Weaker tiers are still allowed: ${listed(weaker)}. Pendra routes by model, so if residency matters, raise the floor in its console.`,
      };
}
