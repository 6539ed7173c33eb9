import { findReapable } from "../../actions/reap";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { isoTime, parseTime } from "../../base/clock";
import { filterFields, mapFields } from "../../base/collections";
import { attempt, failureIn, unlessFailed } from "../../base/errors";
import { total } from "../../base/money";
import { parseUrn } from "../../component/names";
import { projectBill } from "../../core/bill";
import type { Connection } from "../../core/connection";
import { conditionOf, workerIn } from "../../core/serving/condition";
import { assessHealth } from "../../core/serving/health";
import { expiryTime } from "../../rules/expiry";
import { byRental, expiryEntries, type RentalEntry } from "../../state/entries";
import { fleetUrnOf } from "../stacks/fleets";
import type { LiveRental, Survey } from "../stacks/live";
import { whyUnreadable } from "../stacks/read";
import { mapConcurrently } from "../terminal/progress";
import { assessFleets } from "./fleets";
import { readLastRequests } from "./last-requests";
import {
  budgetTrouble,
  findEntriesWithNoGpu,
  healthTrouble,
  ownershipTrouble,
  tierWarnings,
} from "./problems";
import { type GpuStatus, type Problem, PROBLEM_KINDS, SOURCES, type Status } from "./shape";

/** A last use can take a request for each idle GPU, so with `isRoutine` it is read only where an expiry needs it. */
export async function assess(connection: Connection, survey: Survey, isRoutine = false): Promise<Status> {
  const { live, spend, stacks } = survey;
  const now = connection.serverNow();
  const rentals = live.map(({ rental }) => rental);
  const judged = byRental(stacks.flatMap(expiryEntries));
  const mayGoIdle = ({ id }: Rental): unknown => judged.get(id)?.some(({ state }) => state.expireWhenIdle);
  const [workers, usage, idleEntries] = await Promise.all([
    connection.workers.readWithRetries(),
    attempt(readLastRequests(connection, isRoutine ? rentals.filter(mayGoIdle) : rentals, now)),
    findEntriesWithNoGpu(connection, survey),
  ]);
  const lastRequests = unlessFailed(usage);
  const lastRequestOf = ({ workerId }: Rental): number | undefined => lastRequests?.get(workerId ?? "");
  // Without the log, idleness can't be seen. Of several entries that hold a rental, the most patient counts.
  const expiryOf = ({ rental }: LiveRental): number => {
    const lastUse = lastRequests ? (lastRequestOf(rental) ?? NaN) : Infinity;
    const timeOf = ({ state }: RentalEntry): number =>
      expiryTime(rental, state, parseTime(state.readyAt), lastUse);
    return Math.max(...(judged.get(rental.id)?.map(timeOf) ?? [Infinity]));
  };

  // Only those that look due are put to the test that `reap` uses, which takes requests for each.
  const due = live.filter((gpu) => expiryOf(gpu) <= now).flatMap(({ rental }) => judged.get(rental.id) ?? []);
  const expired = new Map(
    (await findReapable(connection, due)).map((gpu) => [gpu.id, gpu.isExpired && gpu.why]),
  );
  // A killed run leaves pending creates too, so an update also needs a GPU that is still on its way.
  const onTheirWay = live.filter(({ rental }) => /booting|loading/.test(conditionOf(rental, undefined)));
  const booting = new Set(onTheirWay.map(({ owner }) => owner?.stack));
  const updating = new Set(stacks.filter((stack) => stack.pendingCreates.length > 0).map(({ name }) => name));
  const isRolling = (stack?: string): boolean => updating.has(stack) && booting.has(stack);

  const assessed = await mapConcurrently(live, async (gpu) => {
    const { rental, owner, ownership } = gpu;
    const worker = workerIn(workers, rental);
    const seen = await assessHealth(connection, rental);
    const { condition } = seen;
    const isSeen = condition !== "unknown" && (Array.isArray(workers) || hasStatus(workers, 403));
    const fleetUrn = fleetUrnOf(gpu.holders[0]?.urn ?? "");
    const about = { rentalId: rental.id, stack: owner?.stack ?? null, resource: owner?.resource ?? null };
    const why = expired.get(rental.id);
    const details = {
      // A rollout that is under way has replaced GPUs, and stops them itself.
      [ownership]: !(ownership === "replaced" && isRolling(owner?.stack)) && ownershipTrouble(gpu),
      health: healthTrouble(gpu, seen),
      expired: why && `It has expired: ${why}. \`npx pulumi-pendra reap\` stops it.`,
    } as Partial<Record<Problem["kind"], string>>;
    const problems = PROBLEM_KINDS.flatMap((kind) =>
      details[kind] ? { ...about, kind, detail: details[kind] } : [],
    );
    const status: GpuStatus = {
      ...about,
      fleet: fleetUrn ? parseUrn(fleetUrn).name : null,
      ownership,
      likelyOwner: gpu.likelyOwner ?? null,
      workerId: rental.workerId ?? null,
      workerName: gpu.workerName ?? null,
      gpuModelId: rental.gpuModelId ?? null,
      tierId: rental.requestedTierId ?? null,
      health: /serving|sick/.test(condition)
        ? (worker?.status ?? "connected")
        : condition.replace("ended", "failed"),
      isServing: isSeen ? condition === "serving" : null,
      runningRequests: worker?.activeTasks ?? null,
      queuedRequests: worker?.queueDepth ?? null,
      slots: worker?.maxConcurrent ?? null,
      models: rental.models ?? [],
      pricePerHourGbp: rental.pricePerHourGbp ?? null,
      createdAt: rental.createdAt ?? rental.startedAt ?? null,
      lastRequestAt: isoTime(lastRequestOf(rental)),
      expiresAt: isoTime(expiryOf(gpu)),
    };
    return { status, problems };
  });

  const gpus = assessed.map(({ status }) => status);
  const prices = rentals.map((rental) => rental.pricePerHourGbp);
  const budget = projectBill(spend, prices, now);
  const refused = Object.keys(filterFields({ workers, usage }, (_, read) => hasStatus(read, 403)));
  const missingPermissions = refused.map((source) => `${source}:read`);
  const lacking = missingPermissions.map((name) => `This key lacks ${name}, so it shows less.`);
  const failed = mapFields({ workers, usage }, (read) =>
    hasStatus(read, 403) ? [] : [failureIn(read) ?? []].flat(),
  );
  const failures: Record<string, string[]> = {
    rentals: survey.failures,
    stacks: whyUnreadable(stacks),
    ...failed,
  };
  const general = (kind: Problem["kind"], details: string[]): Problem[] =>
    details.map((detail) => ({ rentalId: null, stack: null, resource: null, kind, detail }));
  return {
    at: new Date(now).toISOString(),
    gpus,
    fleets: await assessFleets(connection, stacks, gpus),
    problems: [
      ...general("unreadable", Object.values(failures).flat()),
      ...general("budget", budgetTrouble(budget, now)),
      ...assessed.flatMap(({ problems }) => problems),
      ...idleEntries,
    ],
    warnings: [...tierWarnings(gpus), ...lacking],
    unread: SOURCES.filter((source) => failures[source]?.length || refused.includes(source)),
    pricePerHourGbp: total(prices),
    ...budget,
    missingPermissions,
  };
}
