import { sight } from "../../actions/observe";
import { isTransient } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { MINUTE } from "../../base/clock";
import { attempt, optional, PendraError } from "../../base/errors";
import { patternFor } from "../../component/names";
import { locate, locateInList, UnexplainedAbsence } from "../../core/rental/locate";
import { type Drift, driftOf } from "../../rules/drift";
import { givesWayTo, sharesRental } from "../../rules/spares";
import { entryOf } from "../../rules/view";
import type { Inputs } from "../../state/inputs";
import type { Context } from "../context";
import type { CurrentRental } from "../journal";
import { spareFor } from "./spare";

type Needs = Pick<Context, "connection" | "clock" | "journal" | "log" | "views">;

interface Comparison {
  /** The inputs replace the GPU in any case. */
  isReplaced: boolean;
  values: Partial<Inputs>;
  /** Whether every input is known. */
  isKnown: boolean;
}

/** Asks Pendra how a GPU is doing, and says what follows. The rental is given if it is live and could be read. */
export async function findDrift(
  run: Needs,
  gpu: CurrentRental,
  { isReplaced, values, isKnown }: Comparison,
): Promise<Drift & { rental?: Rental }> {
  const { connection, journal, views } = run;
  const { id, rentalUrn: urn } = gpu;
  const report = run.log.at(urn);
  const found = await readRental(run, gpu);
  if (found instanceof PendraError) return { action: "keep" };

  const sighting = await sight(connection, gpu, found, async () => entryOf(await views.read(), gpu));
  const { condition } = sighting.health;
  const { expiry } = sighting;
  const rental = condition === "ended" ? undefined : found;
  const drift = { ...driftOf(sighting, { ...gpu, adoptId: values.adoptId }), rental };
  if (isReplaced && rental) {
    if (expiry.isExpired)
      report.warn(
        `Rental ${id} has expired, and bills until its successor serves. \`npx pulumi-pendra reap\` stops it sooner.`,
      );
    return { action: "keep", rental };
  }
  if (!expiry.isExpired && expiry.doubt)
    report.warn(`Rental ${id} doesn't count as idle, since that can't be shown. ${expiry.doubt}`);

  const declared = journal.pageOf(urn)?.gpu;
  if (drift.action === "keep" && declared && sharesRental(journal.facts(), declared, id)) {
    report.warn(`Another member of the fleet has rental ${id} too, so this one gets a GPU of its own.`);
    return { action: "replace" };
  }
  const accepts = isKnown && !isReplaced && givesWayTo(drift, condition, gpu, declared);
  if (accepts && (await optional(spareFor(run, urn, values as Inputs, accepts)))) {
    report.warn(
      `Rental ${id} won't be serving, so a GPU that is, and would otherwise be stopped, takes its place.`,
    );
    return { action: "replace", rental };
  }

  const isExpected = drift.action === "keep stopped" && expiry.isExpired;
  if (drift.message && !(isReplaced && drift.action === "keep stopped"))
    report[isExpected ? "info" : "warn"](drift.message);
  return drift;
}

/** From the list that the whole stack shares, unless this run has stopped the rental since that was read. */
async function readRental(
  { connection, clock, journal, log }: Needs,
  gpu: CurrentRental,
): Promise<Rental | undefined | PendraError> {
  if (clock.now() < connection.outageUntil) return new PendraError("The API is down.");
  const read = journal.facts().stopped.has(gpu.id) ? locate : locateInList;
  const [rental] = await Promise.all([attempt(read(connection, gpu)), connection.workers.read(MINUTE)]);
  if (rental instanceof UnexplainedAbsence) {
    const advice = `To rent afresh under this key, run \`pulumi up --replace ${patternFor(gpu.rentalUrn)}\`.`;
    throw connection.client.hasIdentity(gpu.seenBy)
      ? rental
      : new UnexplainedAbsence({ ...rental.failure, advice });
  }
  if (rental instanceof PendraError) {
    if (isTransient(rental)) connection.outageUntil = clock.now() + MINUTE;
    log.warnOnce(
      gpu.rentalUrn,
      `Only inputs were compared, so a stopped GPU would go unnoticed. ${rental.message}`,
      "drift",
    );
  }
  return rental;
}
