import { randomUUID } from "node:crypto";
import type { Rental } from "../../api/schemas/compute";
import { attempt, PendraError } from "../../base/errors";
import { parseUrn } from "../../component/names";
import { type Failure, RentalError } from "../../core/rental/failures";
import { findAdoptable } from "../../core/renting/adoption";
import { claimedName } from "../../core/renting/claim";
import { workerOf } from "../../core/serving/health";
import { claimOf } from "../../state/claims";
import { knownInputs, storedInputs } from "../../state/inputs";
import { factsOf, rentalOutputs, type RentalState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CreateRequest, EntryResult } from "../requests";
import type { Run } from "../run";
import { settleBeforeRolling, settleOtherOrders, settleOwnOrders } from "../stopping/lost-rentals";
import { lookAgain, rentInTurn, StillUnanswered, type Wanted } from "./order";
import { spareFor } from "./spare";

/** A failed create whose entry must still be saved. After any other error the engine forgets the claim. */
export class PartialCreateError extends RentalError {
  constructor(
    failure: Failure,
    readonly entry: EntryResult,
  ) {
    super(failure);
  }
}

const MOST_RETRIES = 10;

interface Obtained {
  rental: Rental;
  /** An adopted rental has no claim of ours. */
  claim?: string;
  /** How it came: by this call's own POST, or an earlier run's, or from another entry, or by `adoptId`. */
  source: "rented" | "taken back" | "spare" | "adopted";
  /** A spare stays adopted if it was. */
  adopted?: boolean;
}

/** Rents, and returns the id at once: the engine records nothing until this returns. Readiness does the waiting. */
export async function create(run: Run, { urn, inputs: checked }: CreateRequest): Promise<EntryResult> {
  const { connection, journal } = run;
  const claim = claimOf(checked)?.id;
  if (!claim)
    throw new RentalError({
      problem: "The inputs have no claim. A policy's remediation may have dropped it.",
    });
  const inputs = knownInputs(checked);
  const state: RentalState = {
    ...storedInputs(inputs),
    rentalUrn: urn,
    stack: run.state.stack,
    seenBy: connection.client.identity,
    secrets: secretNames(journal.pageOf(urn)?.declaration ?? {}),
    token: randomUUID(),
    adopted: false,
    claim,
  };
  const { stack, project, name } = parseUrn(urn);
  const workerName = claimedName(inputs.name ?? `${project}-${stack}-${name}`, claim);

  const obtained = await attempt(obtain(run, { urn, inputs, claim, workerName }));
  if (obtained instanceof StillUnanswered) {
    const { earliest, sentBy, gpuModelId, retries = 0 } = obtained.order;
    const unanswered = { earliest, latest: connection.client.serverClock.latest(sentBy) };
    const outputs = rentalOutputs({ ...state, rentedGpuModelId: gpuModelId?.[0], unanswered }, checked);
    const entry = { id: `unanswered-${claim}`, outputs };
    if (retries < MOST_RETRIES) throw new PartialCreateError(obtained.failure, entry);
    // A create that fails until the engine's own limit is saved with no id. So this one passes, and its wait fails.
    run.log.at(urn).warn(obtained.message);
    return entry;
  }
  if (obtained instanceof PendraError)
    throw obtained instanceof RentalError ? obtained : new RentalError({ problem: obtained.message });

  // From here on a GPU exists, and nothing may throw.
  const { rental, source, adopted = false } = obtained;
  const recorded: RentalState = {
    ...state,
    ...factsOf(rental),
    seenBy: connection.client.identity,
    adopted,
    claim: obtained.claim,
    workerName:
      source === "rented" ? workerName : ((await workerOf(connection, rental))?.workerName ?? undefined),
  };
  const gpu = { ...recorded, id: rental.id };
  journal.keeps(gpu);
  if (source === "rented" || source === "taken back")
    run.waits.start(gpu, source === "rented" ? rental : undefined);
  run.rollouts.retireOld(urn);
  return { id: rental.id, outputs: rentalOutputs(recorded, checked) };
}

/** A rental that exists is always preferred to a new one. */
async function obtain(run: Run, wanted: Wanted): Promise<Obtained> {
  const { urn, inputs, claim } = wanted;
  const report = run.log.at(urn);
  const { gpu, declaration, order } = run.journal.pageOf(urn) ?? {};
  // An `onError` hook makes the engine call again with the same claim, which must never rent a second GPU.
  if (order?.claim === claim) return { rental: await lookAgain(run, order), claim, source: "rented" };

  if (declaration?.isLast) await settleOtherOrders(run, report);
  const lost = await settleOwnOrders(run, urn, inputs);
  if (lost) return { rental: lost.rental, claim: lost.order.claim, source: "taken back" };
  if (inputs.adoptId)
    return {
      rental: await findAdoptable(run.connection, inputs.adoptId, inputs),
      source: "adopted",
      adopted: true,
    };

  const spare = await spareFor(run, urn, inputs);
  if (spare) {
    report.info(`Kept rental ${spare.rental.id}, which is serving, and rented nothing.`);
    return {
      rental: spare.rental,
      claim: spare.entry.state.claim,
      source: "spare",
      adopted: spare.entry.state.adopted,
    };
  }

  if (gpu) await settleBeforeRolling(run, gpu);
  await run.rollouts.awaitRoom(urn, inputs);
  return { rental: await rentInTurn(run, wanted), claim, source: "rented" };
}
