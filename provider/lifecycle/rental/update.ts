import { checkExpiry } from "../../actions/expiry";
import { findBreach } from "../../core/limits/audit";
import { billingOf, RentalError } from "../../core/rental/failures";
import { locate, locateInList } from "../../core/rental/locate";
import { needsStopping } from "../../core/rental/status";
import { hasExpiry } from "../../core/terms";
import { entryOf } from "../../rules/view";
import { compareInputs, knownInputs, storedInputs } from "../../state/inputs";
import { readRentalState, rentalOutputs } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CurrentRental } from "../journal";
import type { ChangeRequest, Entry } from "../requests";
import { settleOtherOrders, type Settler } from "../stopping/lost-rentals";
import { describeRefusal } from "../stopping/refusals";
import { stopAndTell, type Stopper } from "../stopping/stop";

/** Records new settings, and stops a GPU that has expired. Pendra can't change a rental, so new limits are only checked. */
export async function update(
  run: Settler,
  { urn, id, outputs, inputs: given }: ChangeRequest,
): Promise<Entry> {
  const state = { ...readRentalState(outputs), rentalUrn: urn };
  const inputs = knownInputs(given);

  const hasLimit = inputs.maxPricePerHourGbp !== undefined || inputs.requirePlacement !== undefined;
  if (hasLimit && compareInputs({ ...state, id }, inputs).changesLimit) {
    const rental = await locate(run.connection, { ...state, id });
    const breach = rental && needsStopping(rental) && (await findBreach(run.connection, rental, inputs));
    if (breach) {
      // The new limits weren't recorded, so no wait may stop the GPU for breaking them.
      run.journal.keeps({ ...state, id });
      const problem = `The GPU breaks the new limits: ${breach}. It was left running.`;
      const advice = "Loosen the limit, or change generation too, to replace it with one that keeps to it.";
      throw new RentalError({ problem, rentalId: id, billing: billingOf(rental), advice });
    }
  }
  const { gpu, rental, declaration = {} } = run.journal.pageOf(urn) ?? {};
  // An `onError` hook makes the engine call again after a failure.
  if (rental && (gpu?.phase === "expiring" || gpu?.phase === "failed"))
    run.journal.reached(urn, hasExpiry(rental) ? await expire(run, rental) : "kept");
  if (declaration.isLast) await settleOtherOrders(run, urn);

  const notes = { stack: run.state.stack || state.stack, secrets: secretNames(declaration) };
  return { id, outputs: rentalOutputs({ ...state, ...storedInputs(inputs), ...notes }, given) };
}

/** It is left running for another holder, or if it is in use again. */
async function expire(run: Stopper, gpu: CurrentRental): Promise<"stopped" | "expired" | "kept"> {
  const { connection, log, views } = run;
  const { id, rentalUrn: urn } = gpu;
  const outcome = await stopAndTell(run, { ...gpu, urn }, async () => {
    const [rental, view] = await Promise.all([locateInList(connection, gpu), views.read()]);
    const isExpired = !rental || (await checkExpiry(connection, rental, gpu, entryOf(view, gpu))).isExpired;
    return { kind: "expiry", isExpired };
  });
  if (outcome.action === "stop") return "stopped";
  if (outcome.action === "keep" && (outcome.reason === "no state" || outcome.reason === "engine gone"))
    throw new RentalError({ ...describeRefusal(outcome), rentalId: id, billing: "yes" });
  const isInUse = outcome.action === "keep" && outcome.reason === "not expired";
  const why = isInUse ? "it may be in use again" : "another entry holds it, or is about to";
  log.warn(urn, `Rental ${id} was left running, since ${why}.`);
  return isInUse ? "kept" : "expired";
}
