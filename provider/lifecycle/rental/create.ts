import { randomUUID } from "node:crypto";
import type { Rental } from "../../api/schemas/compute";
import { attempt, PendraError } from "../../base/errors";
import { parseUrn } from "../../component/names";
import type { Connection } from "../../core/connection";
import { RentalError } from "../../core/rental/failures";
import { findAdoptable } from "../../core/renting/adoption";
import { listedNameOf } from "../../core/serving/health";
import { claimOf } from "../../state/claims";
import { knownInputs, storedInputs } from "../../state/inputs";
import { factsOf, rentalOutputs, type RentalState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import { type CreateRequest, type Entry, PartialCreateError } from "../requests";
import type { Replacer } from "../stopping/cover";
import { settleBeforeRolling, settleOtherOrders, settleOwnOrders } from "../stopping/lost-rentals";
import { awaitRoom, retireOld } from "../stopping/rollout";
import { startWait } from "../wait/waits";
import { lookAgain, rentInTurn, StillUnanswered, type Wanted } from "./order";
import { spareFor } from "./spare";

const MOST_RETRIES = 10;

/** A rental, and how it came: by this call's own POST, or an earlier run's, or from another entry, or by `adoptId`. */
interface Obtained extends Partial<Pick<RentalState, "claim" | "adopted">> {
  rental: Rental;
  source: "rented" | "taken back" | "spare" | "adopted";
}

/** Rents, and returns the id at once: the engine records nothing until this returns. Readiness does the waiting. */
export async function create(run: Replacer, { urn, inputs: checked }: CreateRequest): Promise<Entry> {
  const { connection, journal } = run;
  const claim = claimOf(checked)?.id;
  if (!claim)
    throw new RentalError({
      problem: "The inputs have no claim. A policy's remediation may have dropped it.",
    });
  const inputs = knownInputs(checked);
  const { stack, project, name } = parseUrn(urn);
  const workerName = `${inputs.name ?? `${project}-${stack}-${name}`}-${claim}`;
  const obtained = await attempt(obtain(run, { urn, inputs, claim, workerName }));

  const { declaration = {} } = journal.pageOf(urn) ?? {};
  const notes = { rentalUrn: urn, stack: run.state.stack, seenBy: connection.identity, token: randomUUID() };
  const state = {
    ...storedInputs(inputs),
    ...notes,
    secrets: secretNames(declaration),
    adopted: false,
    claim,
  };
  if (obtained instanceof StillUnanswered) {
    const { order } = obtained;
    const unanswered = { earliest: order.earliest, latest: connection.serverClock.latest(order.sentBy) };
    const outputs = rentalOutputs({ ...state, rentedGpuModelId: order.gpuModelId?.[0], unanswered }, checked);
    const entry = { id: `unanswered-${claim}`, outputs };
    if ((order.retries ?? 0) < MOST_RETRIES) throw new PartialCreateError(obtained.failure, entry);
    // A create that fails until the engine's own limit is saved with no id. So this one passes, and its wait fails.
    run.log.warn(urn, obtained.message);
    return entry;
  }
  if (obtained instanceof PendraError)
    throw obtained instanceof RentalError ? obtained : new RentalError({ problem: obtained.message });

  // From here on a GPU exists, and nothing may throw.
  const { rental, source, ...origin } = obtained;
  const facts = await factsOfRented(connection, rental, source === "rented" ? workerName : undefined);
  const recorded = { ...state, ...facts, ...origin };
  const gpu = { ...recorded, id: rental.id };
  journal.keeps(gpu);
  if (source === "rented" || source === "taken back")
    startWait(run, gpu, source === "rented" ? rental : undefined);
  retireOld(run, urn);
  return { id: rental.id, outputs: rentalOutputs(recorded, checked) };
}

/** What the rental's entry records of a rental that it has just been given. */
export async function factsOfRented(
  connection: Connection,
  rental: Rental,
  name?: string,
): Promise<Partial<RentalState>> {
  const workerName = name ?? (await listedNameOf(connection, rental));
  return { ...factsOf(rental), rentedGpuModelId: rental.gpuModelId ?? undefined, workerName };
}

/** A rental that exists is always preferred to a new one. */
async function obtain(run: Replacer, wanted: Wanted): Promise<Obtained> {
  const { urn, inputs, claim } = wanted;
  const { gpu, declaration, order } = run.journal.pageOf(urn) ?? {};
  // An `onError` hook makes the engine call again with the same claim, which must never rent a second GPU.
  if (order?.claim === claim) return { rental: await lookAgain(run, order), source: "rented" };

  if (declaration?.isLast) await settleOtherOrders(run, urn);
  const lost = await settleOwnOrders(run, urn, inputs);
  if (lost) return { rental: lost.rental, claim: lost.order.claim, source: "taken back" };
  const adopted = inputs.adoptId && (await findAdoptable(run.connection, inputs.adoptId, inputs));
  if (adopted) return { rental: adopted, source: "adopted", adopted: true, claim: undefined };

  const spare = await spareFor(run, urn, inputs);
  if (spare) {
    const { claim, adopted = false } = spare.entry.state;
    run.log.info(urn, `Kept rental ${spare.rental.id}, which is serving, and rented nothing.`);
    return { rental: spare.rental, source: "spare", claim, adopted };
  }
  if (gpu) await settleBeforeRolling(run, gpu);
  await awaitRoom(run, urn, inputs);
  return { rental: await rentInTurn(run, wanted), source: "rented" };
}
