import { peekPlacement } from "../../core/limits/audit";
import { findBreach } from "../../core/limits/compliance";
import { billingOf, RentalError } from "../../core/rental/failures";
import { locate } from "../../core/rental/locate";
import { needsStopping } from "../../core/rental/status";
import { checkExpiry } from "../../actions/expiry";
import type { Expiration } from "../../rules/stop";
import { compareInputs, knownInputs, storedInputs } from "../../state/inputs";
import { readRentalState, rentalOutputs } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import { mayWaitForProviders, settleOtherOrders } from "../stopping/lost-rentals";
import type { ChangeRequest, EntryResult } from "../requests";
import type { CurrentRental, Run } from "../run";
import { stopIfAllowed } from "../stopping/stop";
import { describeForLog } from "../wait/waits";

/** Records new settings, and stops a GPU that has expired. Nothing about a rental can be changed at Pendra, so new limits can only be checked. */
export async function update(
  run: Run,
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
      run.rentals.set(urn, { ...state, id, rentalUrn: urn });
      throw new RentalError({
        problem: `The GPU breaks the new limits: ${breach}. It was left running.`,
        rentalId: id,
        billing: billingOf(rental),
        advice: "Loosen the limit, or change generation too, to replace it with one that keeps to it.",
      });
    }
  }
  const gpu = run.rentals.get(urn);
  if (gpu?.drift?.action === "expire") await expire(run, gpu);
  if (run.declarations.get(urn)?.isLast && (await mayWaitForProviders(run)))
    await settleOtherOrders(run, run.reporter(urn));

  const secrets = secretNames(run.declarations.get(urn) ?? {});
  const stack = run.stack.name ?? state.stack;
  return {
    id,
    outputs: rentalOutputs({ ...state, ...storedInputs(inputs), rentalUrn: urn, stack, secrets }, properties),
  };
}

async function expire(run: Run, gpu: CurrentRental): Promise<void> {
  const { connection } = run;
  const report = run.reporter(gpu.rentalUrn);
  const rental = gpu.drift?.rental;
  const occasion = async (): Promise<Expiration> => ({
    occasion: "expiry",
    isExpired: rental !== undefined && (await checkExpiry(connection, rental, gpu)).isExpired,
  });
  const [placement, outcome] = await Promise.all([
    peekPlacement(connection, gpu.id),
    stopIfAllowed(run, { ...gpu, report, occasion }),
  ]);
  if (outcome.action === "stop") {
    if (outcome.rental) report.info(`Stopped: ${describeForLog(run, gpu, outcome.rental, placement)}`);
    return;
  }
  gpu.drift = {};
  const isInUse = outcome.action === "keep" && outcome.reason === "not expired";
  run.entries.record(gpu.rentalUrn, { expired: !isInUse, stoppedUnder: undefined });
  const why = isInUse ? "it may be in use again" : "another entry holds it, or is about to";
  report.warn(`Rental ${gpu.id} was left running, since ${why}.`);
}
