import { isDeepStrictEqual } from "node:util";
import { isInUse } from "../../actions/models";
import type { Rental } from "../../api/schemas/compute";
import { optional, PendraError } from "../../base/errors";
import { includesId, sameId } from "../../base/ids";
import type { Membership } from "../../component/fleet";
import { memberIndex } from "../../component/names";
import { findBreach } from "../../core/limits/compliance";
import { fleetOf } from "../../rules/view";
import { askedToReplace, type Changes, compareInputs, readInputs, storedInputs } from "../../state/inputs";
import { readRentalState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import { unansweredOrder } from "../../state/snapshot";
import type { CurrentRental } from "../journal";
import type { ChangeRequest, DiffResult } from "../requests";
import type { Run } from "../run";
import { hasOtherOrders } from "../stopping/lost-rentals";
import { findDrift } from "./drift";

export async function diff(run: Run, { urn, id, outputs, inputs }: ChangeRequest): Promise<DiffResult> {
  const state = readRentalState(outputs);
  const { values = {}, unknown } = readInputs(inputs);
  const changes = compareInputs({ ...state, id }, values, unknown);
  const result = (): DiffResult => ({
    changes: changes.replaces.length + changes.updates.length > 0,
    replaces: changes.replaces,
  });

  const { journal, log } = run;
  const page = journal.pageOf(urn);
  // With unknown inputs and no check before, the engine is asking what must be deleted ahead of a `deleteBeforeReplace`
  // resource that this depends on. A rental never must, and is compared at its own turn, with the real values.
  if (!page && unknown.size > 0) return { changes: false, replaces: [] };
  // A refresh calls this after it has asked Pendra itself, and must neither fail nor claim the rental.
  if (!page) return result();

  const { declaration } = page;
  changes.replaces.push(...askedToReplace(changes, declaration.options));
  if (changes.replaces.includes("generation") && !unknown.has("generation") && sameId(values.adoptId, id)) {
    throw new PendraError("generation asks for a fresh GPU, but adoptId asks for this one. Remove adoptId.");
  }
  const secrets = secretNames(declaration);
  if (!isDeepStrictEqual(secrets, state.secrets)) changes.updates.push("secrets");
  log.secrets.learn([...secrets, ...state.secrets], state);

  const notKnownYet = Object.fromEntries(Object.entries(state).filter(([name]) => unknown.has(name)));
  const gpu: CurrentRental = {
    ...state,
    ...storedInputs(values),
    ...notKnownYet,
    id,
    rentalUrn: urn,
    secrets,
  };
  const order = unansweredOrder(urn, state, run.clock.now());
  journal.compared(gpu, order && "replace", order);
  if (order) {
    log
      .at(urn)
      .warn(
        "The last request to rent this GPU got no answer. If it did rent one, that one will be taken back. " +
          "If the GPU is protected, run `pulumi refresh` first.",
      );
    changes.replaces.push("status");
    return result();
  }

  const isReplaced = changes.replaces.length > 0;
  const { action, status, rental } = await findDrift(run, gpu, {
    isReplaced,
    values,
    isKnown: unknown.size === 0,
  });
  journal.compared({ ...gpu, status }, isReplaced ? "replace" : action);
  if (action === "replace") changes.replaces.push("status");
  if (action === "expire" && !isReplaced) changes.updates.push("status");
  if (changes.replaces.length > 0) {
    if (rental) run.quotes.replaces(urn, rental);
    const dropped = state.models.filter((model) => !includesId(gpu.models, model));
    if (rental && dropped.length > 0 && (await isLastToStay(run, urn, declaration.fleet)))
      await warnOfDroppedModels(run, gpu, dropped);
    return result();
  }

  if (rental) await warnOfUpdates(run, gpu, rental, changes);
  // An earlier run may have left this member's old GPU running beside it.
  if (declaration.isUpdate) run.rollouts.retireOld(urn);
  if (declaration.isLast && (await hasOtherOrders(run))) {
    log
      .at(urn)
      .info(
        "This update settles what a killed run ordered. A saved plan needs `npx pulumi-pendra recover` first.",
      );
    changes.updates.push("status");
  }
  return result();
}

/** A fleet has dropped a model when the last member that it keeps has, since a canary changes the first ones. */
async function isLastToStay(
  { views }: Pick<Run, "views">,
  urn: string,
  fleet?: Membership,
): Promise<boolean> {
  const next = Number(memberIndex(urn)) + 1;
  if (!fleet || next === fleet.size) return true;
  return !fleetOf(await views.read(), fleet.urn).entries.some((entry) => memberIndex(entry.urn) === next);
}

/** Pendra routes by model id. */
async function warnOfDroppedModels(
  { connection, log }: Pick<Run, "connection" | "log">,
  gpu: CurrentRental,
  dropped: string[],
): Promise<void> {
  for (const model of dropped) {
    if (!log.isFirst(`dropped ${model.toLowerCase()}`) || !(await optional(isInUse(connection, model))))
      continue;
    log
      .at(gpu.rentalUrn)
      .warn(
        `This change drops ${model}, which has had requests in the last hour. Unless another GPU serves it, they will get 404. ` +
          "For no downtime, serve both models, move the clients, and then drop the old one.",
      );
  }
}

async function warnOfUpdates(
  { connection, log }: Pick<Run, "connection" | "log">,
  gpu: CurrentRental,
  rental: Rental,
  changes: Changes,
): Promise<void> {
  const report = log.at(gpu.rentalUrn);
  if (changes.updates.includes("name"))
    report.warn("Pendra can't rename a rental, so name applies from the next one.");
  const breach = changes.changesLimit && (await optional(findBreach(connection, rental, gpu)));
  if (breach) report.warn(`The update will fail, because of rental ${rental.id}: ${breach}.`);
}
