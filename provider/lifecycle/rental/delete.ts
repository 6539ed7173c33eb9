import type { Outcome } from "../../actions/stop";
import type { Activity } from "../../base/activity";
import { SECOND } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { peekPlacement } from "../../core/limits/audit";
import { billingOf, RentalError } from "../../core/rental/failures";
import { locate } from "../../core/rental/locate";
import { type OldEntry, successorOf } from "../../rules/cover";
import { otherHolder } from "../../rules/holders";
import { decideStop } from "../../rules/stop";
import { entryOf, hasProgram, viewOf } from "../../rules/view";
import { readRentalState, type RentalState } from "../../state/outputs";
import { type OpenOrder, type StackState, unansweredOrder } from "../../state/snapshot";
import type { EntryRequest } from "../requests";
import type { Run } from "../run";
import { settleOtherOrders, stopOrders } from "../stopping/lost-rentals";
import { describeRefusal } from "../stopping/refusals";
import { stopIfAllowed, type Stopper } from "../stopping/stop";

type Going = RentalState & OldEntry;

/** The engine's delete of a rental's entry. It passes only once the rental is gone, or another entry has it. */
export async function remove(run: Run, { urn, id, outputs }: EntryRequest): Promise<void> {
  const { journal, log } = run;
  const state = readRentalState(outputs);
  log.secrets.learn(state.secrets, state);
  run.state.lookFor(state, urn);
  // Saying so before looking means that two holders of a rental can't each leave it to the other.
  journal.deleting(state.token, true);
  try {
    const gpu = { ...state, id, urn: urn ?? (await findUrn(run, { ...state, id })) };
    const report = log.at(gpu.urn ?? state.rentalUrn);
    const order = unansweredOrder(gpu.urn ?? state.rentalUrn, state, run.clock.now());
    if (order) await removeUnanswered(run, gpu, order, report);
    else await run.deletes.during(() => removeRental(run, gpu, report));

    // With no GPU left in the program, no create or update has settled what a killed run lost.
    if (!hasProgram(journal.facts()) && log.isFirst("settle on delete"))
      await failAfterOtherDeletes(run.deletes, settleOtherOrders(run, report));
  } catch (error) {
    journal.deleting(state.token, false);
    throw error;
  }
}

/** A dynamic provider isn't told the URN. Under `--replace` there is no diff either, to show that an alias has changed it. */
async function findUrn(
  { views, state }: Pick<Run, "views" | "state">,
  old: OldEntry,
): Promise<string | undefined> {
  const view = await views.read();
  const mayHaveMoved = !successorOf(view, old) && view.gpus.some(({ previous }) => !previous);
  return (
    (mayHaveMoved ? entryOf(viewOf(await state.fresh()), old)?.urn : undefined) ?? entryOf(view, old)?.urn
  );
}

async function removeRental(
  run: Stopper & Pick<Run, "log" | "covers">,
  gpu: Going,
  report: Reporter,
): Promise<void> {
  const { connection, journal } = run;
  const { id } = gpu;
  const stop = async (): Promise<Outcome> => {
    const holders = await readOtherHolders(run, gpu);
    return stopIfAllowed(run, { ...gpu, report, holders }, async () => {
      const { entries, going } = await run.views.read();
      const alsoGoing = (holders?.entries ?? entries).filter(
        (entry) =>
          entry.id === id &&
          entry.token !== gpu.token &&
          (going.has(entry.token) || holders?.deleting.has(entry.token)),
      );
      return run.covers.deletionOf(gpu, ...alsoGoing.map((entry) => ({ ...entry.state, ...entry })));
    });
  };
  const [placement, outcome] = await Promise.all([peekPlacement(connection, id), attempt(stop())]);
  if (outcome instanceof RentalError) throw outcome;
  if (outcome instanceof PendraError || outcome.action === "keep") {
    const why =
      outcome instanceof PendraError
        ? { problem: `The GPU wasn't stopped. ${outcome.message}` }
        : describeRefusal(outcome);
    const billing = run.signal.aborted ? "unknown" : billingOf(await attempt(locate(connection, gpu)));
    throw new RentalError({ ...why, rentalId: id, billing });
  }
  if (outcome.action === "release")
    return report.info(`Rental ${id} keeps running, since another entry holds it.`);

  const { rental } = outcome;
  report.info(rental ? run.log.record("Stopped", gpu, rental, placement) : `Rental ${id} was already gone.`);
  const successor = successorOf(await run.views.read(), gpu);
  if (successor && journal.pageOf(successor.urn) && !journal.waitOf(successor.urn))
    report.warn(
      "This command left out the GPU's wait, so its outputs still describe the old rental. Run `pulumi up` to bring them up to date.",
    );
}

/**
 * A rental is left to another holder only on a fresh export. One that shows this delete as under way would show
 * theirs too, so the last of them stops it even if their providers can't talk.
 */
async function readOtherHolders(
  { views, state }: Pick<Run, "views" | "state">,
  { id, token }: Going,
): Promise<StackState | undefined> {
  const view = await views.read();
  if (otherHolder(view, id, [token]) !== "in the state") return undefined;
  const fresh = await state.fresh();
  if (!(fresh instanceof PendraError) && fresh.deleting.has(token)) return fresh;
  // The journal knows of every delete that this same process is asked for.
  const providers = new Set(
    view.entries.filter((entry) => entry.id === id).map(({ resource }) => resource.provider),
  );
  if (providers.size === 1) return undefined;
  throw new PendraError(
    "An entry under another provider holds the same rental, and the state doesn't show whether that is going too. " +
      "Try again, or remove one of the two with `pulumi state delete`.",
  );
}

async function removeUnanswered(run: Run, gpu: Going, order: OpenOrder, report: Reporter): Promise<void> {
  await failAfterOtherDeletes(run.deletes, stopOrders(run, [order], report, true));
  const verdict = decideStop(await run.covers.deletionOf(gpu));
  if (verdict.action === "keep") throw new RentalError(describeRefusal(verdict));
}

/** A failure makes the engine call off the deletes that it hasn't begun, and those GPUs would bill on. */
async function failAfterOtherDeletes(deletes: Activity, work: Promise<void>): Promise<void> {
  const failure = await attempt(work);
  if (!failure) return;
  await deletes.untilQuietFor(SECOND);
  throw failure;
}
