import { isTransient } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { MINUTE } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import { locate, locateInList, type RentalRef, UnexplainedAbsence } from "../../core/rental/locate";
import { describeEnd, hasEnded } from "../../core/rental/status";
import { checkExpiry, hasExpiry } from "../../actions/expiry";
import { assessHealth, DEAD_AFTER_MS } from "../../core/serving/health";
import { isKept } from "../../rules/drift";
import type { CurrentRental, Run } from "../run";

/** What has become of a rental since the last `up`, and what this one does about it. */
export interface Drift {
  action?: "replace" | "expire";
  /** For the `status` output. Left out, that stays as it is. */
  status?: "running" | "offline" | "stopped";
  /** The rental, if it is live and could be read. */
  rental?: Rental;
}

/** From the list that the whole stack shares, unless this run has stopped the rental since that was read. */
function locateCurrent(run: Run, ref: RentalRef): Promise<Rental | undefined> {
  return (run.stopped.has(ref.id) ? locate : locateInList)(run.connection, ref);
}

/** `whenStopped` isn't for a GPU that failed its wait. If the state can't be read, nothing is rented again. */
async function wasNeverReady(run: Run, id: string): Promise<boolean> {
  return (await run.stack.rentals()).some((entry) => entry.id === id && !entry.hasWait);
}

/** `isReplaced` says that the inputs replace the GPU in any case, and `adoptId` that they name this very rental. */
export async function findDrift(
  run: Run,
  gpu: CurrentRental,
  { isReplaced, adoptId }: { isReplaced: boolean; adoptId?: string },
): Promise<Drift> {
  const { connection } = run;
  const { id, rentalUrn: urn } = gpu;
  const report = run.reporter(urn);
  if (run.clock.now() < run.outageUntil) return {};
  const [rental] = await Promise.all([attempt(locateCurrent(run, gpu)), connection.workers.read(MINUTE)]);
  if (rental instanceof UnexplainedAbsence) throw rental;
  if (rental instanceof PendraError) {
    if (isTransient(rental)) run.outageUntil = run.clock.now() + MINUTE;
    run.warnOnce(
      urn,
      `Only inputs were compared, so a stopped GPU would go unnoticed. ${rental.message}`,
      "drift",
    );
    return {};
  }
  const expiry = rental && hasExpiry(gpu) ? await checkExpiry(connection, rental, gpu) : undefined;
  const isExpired = expiry?.isExpired;

  if (!rental || hasEnded(rental)) {
    const ended = `Rental ${id} ${rental ? describeEnd(rental) : "is no longer known to Pendra"}.`;
    if (!isKept(rental, gpu.whenStopped) || (rental && !isExpired && (await wasNeverReady(run, id)))) {
      report.warn(`${ended} It will be replaced. If it is protected, run \`pulumi refresh\` first.`);
      return { action: "replace" };
    }
    const say = isExpired ? report.info : report.warn;
    if (!isReplaced) say(`${ended} whenStopped keeps it; change generation to rent another.`);
    return { status: "stopped" };
  }
  if (isReplaced) return { rental };

  if (expiry?.isExpired) {
    const replaces = gpu.whenStopped === "replace" && !adoptId;
    report.warn(`Rental ${id} has expired: ${expiry.why}. It will be ${replaces ? "replaced" : "stopped"}.`);
    return replaces ? { rental, action: "replace" } : { rental, action: "expire", status: "stopped" };
  }
  if (expiry?.doubt)
    report.warn(`Rental ${id} doesn't count as idle, since that can't be shown. ${expiry.doubt}`);
  if (rental.status !== "running") return { rental };

  const { isDead, isOffline, problem } = await assessHealth(connection, rental, gpu.models);
  const trouble = `Rental ${id} is billing, and its worker ${problem}.`;
  if (isDead && gpu.whenOffline === "replace" && !adoptId) {
    report.warn(
      `${trouble} It will be replaced. To keep it, or if it is protected, set whenOffline to "keep".`,
    );
    return { rental, action: "replace" };
  }
  if (isDead) {
    report.warn(`${trouble} ${adoptId ? "Remove adoptId" : "Change generation"} to replace it.`);
    return { rental, status: "offline" };
  }
  const policy = isOffline ? ` Only ${DEAD_AFTER_MS / MINUTE} minutes offline can replace it.` : "";
  if (problem) report.warn(`${trouble}${policy}`);
  // A short drop changes nothing, so that it can't fail a check for drift.
  return { rental, status: isOffline ? undefined : "running" };
}
