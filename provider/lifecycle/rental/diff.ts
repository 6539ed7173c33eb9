import { isDeepStrictEqual } from "node:util";
import type { Rental } from "../../api/schemas/compute";
import { optional, PendraError } from "../../base/errors";
import { sameId } from "../../base/ids";
import { findBreach } from "../../core/limits/compliance";
import type { Expiry } from "../../actions/expiry";
import { unansweredOrder } from "../../state/entries";
import { type Changes, compareInputs, readInputs, storedInputs } from "../../state/inputs";
import { readRentalState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import { mayWaitForProviders, settleOtherOrders } from "../stopping/lost-rentals";
import type { ChangeRequest, DiffResult } from "../requests";
import type { CurrentRental, Run } from "../run";
import { findDrift } from "./drift";

export async function diff(run: Run, { urn, id, outputs, inputs }: ChangeRequest): Promise<DiffResult> {
  const state = readRentalState(outputs);
  const { values = {}, unknown } = readInputs(inputs);
  const changes = compareInputs({ ...state, id }, values, unknown);
  const result = (): DiffResult => ({
    changes: changes.replaces.length + changes.updates.length > 0,
    replaces: changes.replaces,
  });

  const declaration = run.declarations.get(urn);
  if (!declaration) {
    // With unknown inputs, the engine is asking what must be deleted ahead of a `deleteBeforeReplace` resource that
    // it depends on. A rental never must, and is compared at its own turn, with the real values.
    if (unknown.size > 0) return { changes: false, replaces: [] };
    // A refresh calls this after it has asked Pendra itself, and must neither fail nor claim the rental.
    return result();
  }

  const asked = declaration.options?.replaceOnChanges ?? [];
  changes.replaces.push(...changes.updates.filter((name) => asked.includes(name) || asked.includes("*")));
  if (changes.replaces.includes("generation") && !unknown.has("generation") && sameId(values.adoptId, id)) {
    throw new PendraError("generation asks for a fresh GPU, but adoptId asks for this one. Remove adoptId.");
  }
  const secrets = secretNames(declaration);
  if (!isDeepStrictEqual(secrets, state.secrets)) changes.updates.push("secrets");
  run.secrets.learn([...secrets, ...state.secrets], state);

  const { token, adopted, seenBy } = state;
  const kept = Object.entries(state).filter(([name]) => unknown.has(name));
  const gpu: CurrentRental = {
    ...state,
    ...storedInputs(values),
    ...Object.fromEntries(kept),
    id,
    rentalUrn: urn,
    secrets,
  };
  run.rentals.set(urn, gpu);
  run.entries.record(urn, { previous: { id, token, adopted, seenBy } });

  const unanswered = unansweredOrder(urn, state);
  if (unanswered) {
    run.unanswered.set(urn, unanswered);
    changes.replaces.push("status");
    run
      .reporter(urn)
      .warn(
        "The last request to rent this GPU got no answer. If it did rent one, that one will be taken back. " +
          "If the GPU is protected, run `pulumi refresh` first.",
      );
  } else {
    const drift = await findDrift(run, gpu, {
      isReplaced: changes.replaces.length > 0,
      adoptId: values.adoptId,
    });
    gpu.drift = drift;
    if (drift.status === "stopped") run.entries.record(urn, { stoppedUnder: visibleExpiry(gpu) });
    if (drift.action === "replace") changes.replaces.push("status");
    if (drift.action === "expire") changes.updates.push("status");
    if (drift.rental) await describeChanges(run, gpu, drift.rental, changes);
  }
  if (declaration.isUpdate && changes.replaces.length === 0) {
    // An earlier run may have left this member's old GPU running beside it.
    void run.rollouts.follow(urn, gpu);
    if (declaration.isLast && (await mayWaitForProviders(run))) changes.updates.push("status");
    else if (declaration.isLast) await settleOtherOrders(run, run.reporter(urn));
  }
  return result();
}

function visibleExpiry({ expireAfter, expireWhenIdle, secrets }: CurrentRental): Expiry {
  return secrets.some((name) => name.startsWith("expire")) ? {} : { expireAfter, expireWhenIdle };
}

/** Says what changing a live rental will, or won't, do. */
async function describeChanges(
  run: Run,
  gpu: CurrentRental,
  rental: Rental,
  changes: Changes,
): Promise<void> {
  if (changes.replaces.length > 0) return;
  const report = run.reporter(gpu.rentalUrn);
  if (changes.updates.includes("name"))
    report.warn("Pendra can't rename a rental, so name applies from the next one.");
  const breach = changes.changesLimit && (await optional(findBreach(run.connection, rental, gpu)));
  if (breach) report.warn(`The update will fail, because of rental ${rental.id}: ${breach}.`);
}
