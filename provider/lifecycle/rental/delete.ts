import type { Outcome } from "../../actions/stop";
import { distinct } from "../../base/collections";
import { attempt, PendraError, unlessFailed } from "../../base/errors";
import { billingOf, RentalError } from "../../core/rental/failures";
import { locate } from "../../core/rental/locate";
import { type OldEntry, oldEntryOf, successorOf } from "../../rules/cover";
import { otherHolder } from "../../rules/holders";
import { decideStop } from "../../rules/stop";
import { entryOf, hasProgram, viewOf } from "../../rules/view";
import { readRentalState, type RentalState } from "../../state/outputs";
import { type StackState, unansweredOrder } from "../../state/snapshot";
import type { Entry } from "../requests";
import type { Run } from "../run";
import { deletionOf, type Replacer } from "../stopping/cover";
import { settleOtherOrders, type Settler, stopOrders } from "../stopping/lost-rentals";
import { describeRefusal } from "../stopping/refusals";
import { stopAndTell } from "../stopping/stop";

type Needs = Settler & Replacer & Pick<Run, "deletes">;
type Going = RentalState & OldEntry;

const WAIT_LEFT_OUT =
  "This command left out the GPU's wait, so its outputs still describe the old rental. Run `pulumi up` to bring them up to date.";

/** The engine's delete of a rental's entry. It passes only once the rental is gone, or another entry has it. */
export async function remove(run: Needs, { urn, id, outputs }: Entry): Promise<void> {
  const { journal, log } = run;
  const state = readRentalState(outputs);
  log.secrets.learn(state.secrets, state);
  run.state.lookFor(state, urn);
  // Saying so before looking means that two holders of a rental can't each leave it to the other.
  journal.deleting(state.token, true);
  try {
    const gpu = { ...state, id, urn: urn ?? (await findUrn(run, { ...state, id })) };
    const row = gpu.urn ?? state.rentalUrn;
    const order = unansweredOrder(row, state, run.clock.now());
    if (order) {
      await failAfterOtherDeletes(run, stopOrders(run, [order], row, { needsProof: true }));
      const verdict = decideStop(await deletionOf(run, gpu));
      if (verdict.action === "keep") throw new RentalError(describeRefusal(verdict));
    } else await run.deletes.during(() => removeRental(run, gpu, row));

    // With no GPU left in the program, no create or update has settled what a killed run lost.
    if (!hasProgram(journal.facts()) && !run.outcomes?.mayHide(row) && log.isFirst("settle on delete"))
      await failAfterOtherDeletes(run, settleOtherOrders(run, row));
  } catch (error) {
    journal.deleting(state.token, false);
    throw error;
  }
}

/** A dynamic provider isn't told the URN. Under `--replace` there is no diff either, to show that an alias has changed it. */
async function findUrn({ views, state }: Needs, old: OldEntry): Promise<string | undefined> {
  const view = await views.read();
  const mayHaveMoved = !successorOf(view, old) && view.gpus.some(({ previous }) => !previous);
  return ((mayHaveMoved && entryOf(viewOf(await state.fresh()), old)) || entryOf(view, old))?.urn;
}

async function removeRental(run: Needs, gpu: Going, urn: string): Promise<void> {
  const { connection, journal, log, views } = run;
  const { id, token } = gpu;
  const stop = async (): Promise<Outcome> => {
    const holders = await readOtherHolders(run, gpu);
    return stopAndTell(run, { ...gpu, urn, holders }, async () => {
      const { entries, going } = await views.read();
      const others = (holders?.entries ?? entries).filter(
        (entry) => entry.id === id && entry.token !== token,
      );
      const alsoGoing = others.filter(({ token }) => going.has(token) || holders?.deleting.has(token));
      return deletionOf(run, gpu, ...alsoGoing.map(oldEntryOf));
    });
  };
  const outcome = await attempt(stop());
  if (outcome instanceof RentalError) throw outcome;
  if (outcome instanceof PendraError || outcome.action === "keep") {
    const billing = run.signal.aborted ? "unknown" : billingOf(await attempt(locate(connection, gpu)));
    throw new RentalError({ ...describeRefusal(outcome), rentalId: id, billing });
  }
  if (outcome.action === "release")
    return log.info(urn, `Rental ${id} keeps running, since another entry holds it.`);
  const successor = successorOf(await views.read(), gpu);
  if (successor?.current && journal.pageOf(successor.urn) && !journal.waitOf(successor.urn))
    log.warn(urn, WAIT_LEFT_OUT);
}

/**
 * A rental is left to another holder only on a fresh export. One that shows this delete as under way would show
 * theirs too, so the last of them stops it even if their providers can't talk.
 */
async function readOtherHolders(
  { views, state }: Needs,
  { id, token }: Going,
): Promise<StackState | undefined> {
  const view = await views.read();
  if (otherHolder(view, id, [token]) !== "in the state") return undefined;
  const fresh = unlessFailed(await state.fresh());
  if (fresh?.deleting.has(token)) return fresh;
  // The journal knows of every delete that this same process is asked for.
  const holders = view.entries.filter((entry) => entry.id === id);
  if (distinct(holders.map(({ resource }) => resource.provider)).length === 1) return undefined;
  throw new PendraError(
    "An entry under another provider holds the same rental, and the state doesn't show whether that is going too. " +
      "Try again, or remove one of the two with `pulumi state delete`.",
  );
}

/** A failure makes the engine call off the deletes that it hasn't begun, and those GPUs would bill on. */
async function failAfterOtherDeletes({ deletes, clock }: Needs, work: Promise<void>): Promise<void> {
  const failure = await attempt(work);
  if (!failure) return;
  await deletes.untilQuiet(clock);
  throw failure;
}
