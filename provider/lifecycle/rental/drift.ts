import { sight } from "../../actions/observe";
import { isTransient } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { MINUTE } from "../../base/clock";
import { attempt, optional, PendraError, type Result } from "../../base/errors";
import { patternFor } from "../../component/names";
import { locate, locateInList, UnexplainedAbsence } from "../../core/rental/locate";
import { hasEnded } from "../../core/rental/status";
import { type Drift, driftOf } from "../../rules/drift";
import { givesWayTo, sharesRental } from "../../rules/spares";
import { entryOf } from "../../rules/view";
import type { Inputs, ReadInputs } from "../../state/inputs";
import type { CurrentRental } from "../journal";
import type { Run } from "../run";
import { type SpareFinder, spareFor } from "./spare";

type Needs = SpareFinder & Pick<Run, "log">;

/** Asks Pendra how a GPU is doing, and says what follows. The rental is given if it is live and could be read. */
export async function findDrift(
  run: Needs,
  gpu: CurrentRental,
  { values = {}, unknown }: Omit<ReadInputs, "mistakes">,
  isReplacedAnyway: boolean,
): Promise<Drift & { rental?: Rental }> {
  const { connection, journal, views } = run;
  const { id, rentalUrn: urn } = gpu;
  const { warn, info } = run.log.at(urn);
  const found = await readRental(run, gpu);
  if (found instanceof PendraError) return { action: "keep" };

  const sighting = await sight(connection, gpu, found, async () => entryOf(await views.read(), gpu));
  const { isExpired, why } = sighting.expiry ?? {};
  const rental = found && !hasEnded(found) ? found : undefined;
  const drift = { ...driftOf(sighting, { ...gpu, adoptId: values.adoptId }), rental };
  if (isReplacedAnyway && rental) {
    if (isExpired)
      warn(
        `Rental ${id} has expired, and bills until its successor serves. \`npx pulumi-pendra reap\` stops it sooner.`,
      );
    return { action: "keep", rental };
  }
  if (why && !isExpired) warn(`Rental ${id} doesn't count as idle, since that can't be shown. ${why}`);

  const declared = journal.pageOf(urn)?.gpu;
  if (drift.action === "keep" && declared && sharesRental(journal.facts(), declared, id)) {
    warn(`Another member of the fleet has rental ${id} too, so this one gets a GPU of its own.`);
    return { action: "replace" };
  }
  const accepts =
    unknown.size === 0 && !isReplacedAnyway && givesWayTo(drift, sighting.health?.condition, gpu, declared);
  if (accepts && (await optional(spareFor(run, urn, values as Inputs, accepts)))) {
    warn(`Rental ${id} won't be serving, so a GPU that is, and would otherwise be stopped, takes its place.`);
    return { action: "replace", rental };
  }

  const staysStopped = drift.action === "keep stopped";
  if (drift.message && !(isReplacedAnyway && staysStopped))
    (staysStopped && isExpired ? info : warn)(drift.message);
  return drift;
}

/** From the list that the whole stack shares, unless this run has stopped the rental since that was read. */
async function readRental(
  { connection, journal, log }: Needs,
  gpu: CurrentRental,
): Promise<Result<Rental | undefined>> {
  if (connection.clock.now() < connection.outageUntil) return new PendraError("The API is down.");
  const read = journal.facts().stopped.has(gpu.id) ? locate : locateInList;
  const [rental] = await Promise.all([attempt(read(connection, gpu)), connection.workers.read(MINUTE)]);
  if (rental instanceof UnexplainedAbsence) {
    const advice = `To rent afresh under this key, run \`pulumi up --replace ${patternFor(gpu.rentalUrn)}\`.`;
    throw connection.hasIdentity(gpu.seenBy) ? rental : new UnexplainedAbsence({ ...rental.failure, advice });
  }
  if (isTransient(rental)) connection.outageUntil = connection.clock.now() + MINUTE;
  const caveat = "Only inputs were compared, so a stopped GPU would go unnoticed.";
  if (rental instanceof PendraError) log.warnOnce(gpu.rentalUrn, `${caveat} ${rental.message}`, caveat);
  return rental;
}
