import { sight } from "../../actions/observe";
import { findExpired } from "../../actions/reap";
import * as endpoints from "../../api/endpoints";
import type { Rental } from "../../api/schemas/compute";
import type { Worker } from "../../api/schemas/workers";
import { parseTime } from "../../base/clock";
import { total } from "../../base/money";
import { listed } from "../../base/text";
import { kindOf } from "../../component/names";
import type { Connection } from "../../core/connection";
import { describeEnd, isStopped } from "../../core/rental/status";
import { conditionOf } from "../../core/serving/condition";
import { assessHealth } from "../../core/serving/health";
import { driftOf } from "../../rules/drift";
import { expiryHolders, expiryTime } from "../../rules/expiry";
import { rentalEntries } from "../../state/entries";
import { withDefaults } from "../../state/inputs";
import { readIfKnown } from "../organisation/inventory";
import { type Budget, projectBill } from "../organisation/monthly";
import { readWorkers } from "../organisation/worker-names";
import { type LiveRental, LOST_ADVICE, stacksHolding, type Survey } from "../stacks/live";
import { ownerOf } from "../stacks/owners";
import type { Stack } from "../stacks/read";
import { mapConcurrently } from "../terminal/concurrently";
import { readLastRequests } from "./last-requests";

export interface GpuStatus {
  rentalId: string;
  stack: string | null;
  resource: string | null;
  ownership: LiveRental["ownership"];
  likelyOwner: string | null;
  workerId: string | null;
  workerName: string | null;
  gpuModelId: string | null;
  tierId: string | null;
  health: string;
  models: string[];
  pricePerHourGbp: number | null;
  createdAt: string | null;
  lastRequestAt: string | null;
  /** For `expireWhenIdle`, if no request comes first. */
  expiresAt: string | null;
}

/** Something that needs a person. */
export interface Problem {
  kind: "orphan" | "lost" | "shared" | "replaced" | "health" | "expired" | "stopped" | "unanswered";
  rentalId: string | null;
  stack: string | null;
  resource: string | null;
  detail: string;
}

export interface Status extends Budget {
  /** By Pendra's clock. */
  at: string;
  gpus: GpuStatus[];
  problems: Problem[];
  pricePerHourGbp: number;
  missingPermissions: string[];
}

const isoTime = (time: number | undefined): string | null =>
  Number.isFinite(time) ? new Date(time ?? 0).toISOString().replace(/\.\d+/, "") : null;

export async function assess(connection: Connection, survey: Survey): Promise<Status> {
  const { live, spend, stacks } = survey;
  const now = connection.client.serverNow();
  const rentals = live.map(({ rental }) => rental);
  const [workers, lastRequests, idleEntries] = await Promise.all([
    readWorkers(connection),
    readLastRequests(connection, rentals, now),
    findEntriesWithNoGpu(connection, survey),
  ]);
  const lastRequestOf = ({ workerId }: Rental): number | undefined => lastRequests?.get(workerId ?? "");
  const judged = expiryHolders(stacks.flatMap(rentalEntries));
  // Without the log, idleness can't be seen. Of several entries that hold a rental, the most patient counts.
  const expiryOf = ({ rental }: LiveRental): number => {
    const lastUse = lastRequests ? (lastRequestOf(rental) ?? NaN) : Infinity;
    const times = judged
      .get(rental.id)
      ?.map(({ state }) => expiryTime(rental, state, parseTime(state.readyAt), lastUse));
    return Math.max(...(times ?? [Infinity]));
  };

  // Only those that look due are put to the test that `reap` uses, which takes requests for each.
  const due = live.filter((gpu) => expiryOf(gpu) <= now).flatMap(({ rental }) => judged.get(rental.id) ?? []);
  const expired = new Map((await findExpired(connection, due)).expired.map(({ id, why }) => [id, why]));
  // A killed run leaves pending creates too, so an update also needs a GPU that is still on its way.
  const booting = new Set(
    live
      .filter(({ rental }) => ["booting", "loading"].includes(conditionOf(rental, undefined)))
      .map(({ owner }) => owner?.stack),
  );
  const updating = new Set(
    stacks
      .filter(({ name, pendingCreates }) => pendingCreates.length > 0 && booting.has(name))
      .map(({ name }) => name),
  );

  const assessed = await mapConcurrently(live, async (gpu) => {
    const { rental, owner, ownership } = gpu;
    const { health, trouble } = await healthOf(connection, rental, workers?.get(rental.workerId ?? ""));
    const about = { rentalId: rental.id, stack: owner?.stack ?? null, resource: owner?.resource ?? null };
    const problems = [
      // A rollout that is under way has replaced GPUs, and stops them itself.
      ownership === "replaced" && updating.has(owner?.stack) ? undefined : ownershipProblem(gpu),
      trouble && { kind: "health" as const, detail: trouble },
      expired.has(rental.id) && {
        kind: "expired" as const,
        detail: `It has expired: ${expired.get(rental.id)}. \`npx pulumi-pendra reap\` stops it.`,
      },
    ].flatMap((problem): Problem[] => (problem ? [{ ...about, ...problem }] : []));
    const status: GpuStatus = {
      ...about,
      ownership,
      likelyOwner: gpu.likelyOwner ?? null,
      workerId: rental.workerId ?? null,
      workerName: gpu.workerName ?? null,
      gpuModelId: rental.gpuModelId ?? null,
      tierId: rental.requestedTierId ?? null,
      health,
      models: rental.models ?? [],
      pricePerHourGbp: rental.pricePerHourGbp ?? null,
      createdAt: rental.createdAt ?? rental.startedAt ?? null,
      lastRequestAt: isoTime(lastRequestOf(rental)),
      expiresAt: isoTime(expiryOf(gpu)),
    };
    return { status, problems };
  });

  const pricePerHourGbp = total(rentals.map((rental) => rental.pricePerHourGbp));
  return {
    at: new Date(now).toISOString(),
    gpus: assessed.map(({ status }) => status),
    problems: [...assessed.flatMap(({ problems }) => problems), ...idleEntries],
    pricePerHourGbp,
    ...projectBill(
      spend,
      rentals.map((rental) => rental.pricePerHourGbp),
      now,
    ),
    missingPermissions: [...(workers ? [] : ["workers:read"]), ...(lastRequests ? [] : ["usage:read"])],
  };
}

async function healthOf(
  connection: Connection,
  rental: Rental,
  worker: Worker | undefined,
): Promise<{ health: string; trouble?: string }> {
  const { condition, problem } = await assessHealth(connection, rental);
  const trouble = problem && `It is billing, and its worker ${problem}.`;
  if (condition === "ended") return { health: "failed", trouble: `It ${describeEnd(rental)}.` };
  if (condition === "unknown")
    return { health: "unknown", trouble: `Pendra gives its status as "${rental.status}".` };
  return {
    health: condition === "serving" || condition === "sick" ? (worker?.status ?? "connected") : condition,
    trouble,
  };
}

function ownershipProblem(gpu: LiveRental): Pick<Problem, "kind" | "detail"> | undefined {
  const { ownership: kind, likelyOwner, holders } = gpu;
  switch (kind) {
    case "orphan":
      return {
        kind,
        detail: `None of the stacks that were read holds it.${likelyOwner ? ` Its name points to ${likelyOwner}.` : ""}`,
      };
    case "lost":
      return { kind, detail: `A run that was cut short lost it. ${LOST_ADVICE}` };
    case "shared":
      return {
        kind,
        detail: `It is held by ${listed(stacksHolding(holders))}, and a destroy of any would stop it. Remove it from all but one with \`pulumi state delete\`.`,
      };
    case "replaced":
      return { kind, detail: "It has been replaced, and bills until a `pulumi up` succeeds." };
    default:
      return undefined;
  }
}

/** The entries that promise a GPU which isn't there. */
async function findEntriesWithNoGpu(connection: Connection, { stacks, rentals }: Survey): Promise<Problem[]> {
  const entries = stacks.flatMap(rentalEntries).filter(({ resource }) => !resource.delete);
  const problems = await mapConcurrently(entries, async (entry): Promise<Problem[]> => {
    const { id, urn, state, resource } = entry;
    if (state.unanswered) {
      const detail = "The request to rent it got no answer. `pulumi up` finds out what became of it.";
      return [{ rentalId: null, ...ownerOf(urn), kind: "unanswered", detail }];
    }
    const rental = rentals.get(id) ?? (await readIfKnown(connection, endpoints.rental(id)));
    if (rental && !isStopped(rental)) return [];
    const problem = { rentalId: id, ...ownerOf(urn), kind: "stopped" as const };
    // With another key, a 404 doesn't show that the rental has gone.
    if (!rental && !connection.client.hasIdentity(state.seenBy))
      return [
        { ...problem, detail: "Pendra doesn't know it. The stack may use another organisation's key." },
      ];
    const settings = {
      whenOffline: "replace" as const,
      ...withDefaults(state),
      id,
      adoptId: resource.inputs.adoptId ? id : undefined,
    };
    const { action, message = "" } = driftOf(
      await sight(connection, settings, rental, () => Promise.resolve(entry)),
      settings,
    );
    return action === "replace" ? [{ ...problem, detail: message }] : [];
  });
  return [...problems.flat(), ...stacks.flatMap(findUnreplaced)];
}

/** The entries whose GPU was stopped ahead of a replacement that hasn't been made. */
function findUnreplaced({ resources }: Stack): Problem[] {
  const detail = "It was stopped ahead of its replacement, which hasn't been rented. `pulumi up` rents it.";
  return resources
    .filter(({ type, pendingReplacement }) => pendingReplacement && kindOf(type) === "rental")
    .map(({ id, urn }) => ({ rentalId: id ?? null, ...ownerOf(urn), kind: "stopped", detail }));
}
