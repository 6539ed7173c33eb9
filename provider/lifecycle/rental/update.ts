import { checkExpiry } from "../../actions/expiry";
import { peekPlacement } from "../../core/limits/audit";
import { findBreach } from "../../core/limits/compliance";
import { billingOf, RentalError } from "../../core/rental/failures";
import { locate, locateInList } from "../../core/rental/locate";
import { needsStopping } from "../../core/rental/status";
import { hasExpiry } from "../../core/terms";
import type { Occasion } from "../../rules/stop";
import { entryOf } from "../../rules/view";
import { compareInputs, knownInputs, storedInputs } from "../../state/inputs";
import { readRentalState, rentalOutputs } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { Context } from "../context";
import type { CurrentRental } from "../journal";
import type { ChangeRequest, EntryResult } from "../requests";
import { settleOtherOrders } from "../stopping/lost-rentals";
import { describeRefusal } from "../stopping/refusals";
import { stopIfAllowed, type Stopper } from "../stopping/stop";

type Needs = Stopper & Pick<Context, "clock" | "log">;

/** Records new settings, and stops a GPU that has expired. Pendra can't change a rental, so new limits are only checked. */
export async function update(
  run: Needs,
  { urn, id, outputs, inputs: properties }: ChangeRequest,
): Promise<EntryResult> {
  const state = readRentalState(outputs);
  const inputs = knownInputs(properties);

  const hasLimit = inputs.maxPricePerHourGbp !== undefined || inputs.requirePlacement !== undefined;
  if (hasLimit && compareInputs({ ...state, id }, inputs).changesLimit) {
    const rental = await locate(run.connection, { ...state, id });
    const breach = rental && needsStopping(rental) && (await findBreach(run.connection, rental, inputs));
    if (breach) {
      // The new limits weren't recorded, so no wait may stop the GPU for breaking them.
      run.journal.keeps({ ...state, id, rentalUrn: urn });
      throw new RentalError({
        problem: `The GPU breaks the new limits: ${breach}. It was left running.`,
        rentalId: id,
        billing: billingOf(rental),
        advice: "Loosen the limit, or change generation too, to replace it with one that keeps to it.",
      });
    }
  }
  const { gpu, rental, declaration = {} } = run.journal.pageOf(urn) ?? {};
  // An `onError` hook makes the engine call again after a failure.
  if (rental && (gpu?.phase === "expiring" || gpu?.phase === "failed")) await expire(run, rental);
  if (declaration.isLast) await settleOtherOrders(run, run.log.at(urn));

  const secrets = secretNames(declaration);
  const stack = run.state.stack || state.stack;
  return {
    id,
    outputs: rentalOutputs({ ...state, ...storedInputs(inputs), rentalUrn: urn, stack, secrets }, properties),
  };
}

async function expire(run: Needs, gpu: CurrentRental): Promise<void> {
  const { connection, journal, log, views } = run;
  const { id, rentalUrn: urn } = gpu;
  const report = log.at(urn);
  const gather = async (): Promise<Occasion> => {
    const [rental, view] = await Promise.all([locateInList(connection, gpu), views.read()]);
    return {
      kind: "expiry",
      isExpired: !rental || (await checkExpiry(connection, rental, gpu, entryOf(view, gpu))).isExpired,
    };
  };
  if (!hasExpiry(gpu)) return journal.expiryEnded(urn, "kept");
  const [placement, outcome] = await Promise.all([
    peekPlacement(connection, id),
    stopIfAllowed(run, { ...gpu, report }, gather),
  ]);
  if (outcome.action === "stop") {
    if (outcome.rental) report.info(log.record("Stopped", gpu, outcome.rental, placement));
    return journal.expiryEnded(urn, "stopped");
  }
  if (outcome.action === "keep" && (outcome.reason === "no state" || outcome.reason === "engine gone"))
    throw new RentalError({ ...describeRefusal(outcome), rentalId: id, billing: "yes" });
  const isInUse = outcome.action === "keep" && outcome.reason === "not expired";
  journal.expiryEnded(urn, isInUse ? "kept" : "expired");
  report.warn(
    `Rental ${id} was left running, since ${isInUse ? "it may be in use again" : "another entry holds it, or is about to"}.`,
  );
}
