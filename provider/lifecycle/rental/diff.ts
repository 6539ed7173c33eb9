import { isDeepStrictEqual } from "node:util";
import { isInUse } from "../../actions/observe";
import { filterFields } from "../../base/collections";
import { optional, PendraError } from "../../base/errors";
import { includesId, sameId } from "../../base/ids";
import type { Membership } from "../../component/fleet";
import { memberIndex } from "../../component/names";
import { findBreach } from "../../core/limits/audit";
import { fleetOf } from "../../rules/view";
import { askedToReplace, compareInputs, readInputs, storedInputs } from "../../state/inputs";
import { readRentalState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import { unansweredOrder } from "../../state/snapshot";
import type { CurrentRental } from "../journal";
import type { ChangeRequest, DiffResult } from "../requests";
import type { Run } from "../run";
import type { Replacer } from "../stopping/cover";
import { hasOtherOrders } from "../stopping/lost-rentals";
import { retireOld } from "../stopping/rollout";
import { findDrift } from "./drift";

const UNANSWERED =
  "The last request to rent this GPU got no answer. If it did rent one, that one will be taken back. " +
  "If the GPU is protected, run `pulumi refresh` first.";
const SETTLES =
  "This update settles what a killed run ordered. A saved plan needs `npx pulumi-pendra recover` first.";

export async function diff(run: Replacer & Pick<Run, "quotes">, request: ChangeRequest): Promise<DiffResult> {
  const { journal, log } = run;
  const { urn, id } = request;
  const state = readRentalState(request.outputs);
  const { values = {}, unknown } = readInputs(request.inputs);
  const changes = compareInputs({ ...state, id }, values, unknown);
  const { replaces, updates } = changes;
  const result = (): DiffResult => ({ changes: replaces.length + updates.length > 0, replaces });

  const declaration = journal.pageOf(urn)?.declaration;
  // With unknown inputs and no check before, the engine is asking what must be deleted ahead of a `deleteBeforeReplace`
  // resource that this depends on. A rental never must, and is compared at its own turn, with the real values.
  if (!declaration && unknown.size > 0) return { changes: false, replaces: [] };
  // A refresh calls this after it has asked Pendra itself, and must neither fail nor claim the rental.
  if (!declaration) return result();

  replaces.push(...askedToReplace(changes, declaration.options));
  if (replaces.includes("generation") && !unknown.has("generation") && sameId(values.adoptId, id))
    throw new PendraError("generation asks for a fresh GPU, but adoptId asks for this one. Remove adoptId.");
  const secrets = secretNames(declaration);
  if (!isDeepStrictEqual(secrets, state.secrets)) updates.push("secrets");
  log.secrets.learn([...secrets, ...state.secrets], state);

  const known = filterFields(storedInputs(values), (name) => !(unknown.has(name) && name in state));
  const gpu: CurrentRental = { ...state, ...known, id, rentalUrn: urn, secrets };
  const order = unansweredOrder(urn, state, run.clock.now());
  journal.compared(gpu, order && "replace", order);
  if (order) {
    log.warn(urn, UNANSWERED);
    return { changes: true, replaces: [...replaces, "status"] };
  }

  const isReplaced = replaces.length > 0;
  const { action, status, rental } = await findDrift(run, gpu, { values, unknown }, isReplaced);
  const hasBooted = rental?.status === "running" && !rental.modelDownload;
  journal.compared({ ...gpu, status, hasBooted }, isReplaced ? "replace" : action);
  if (action === "replace") replaces.push("status");
  if (action === "expire") updates.push("status");
  if (replaces.length > 0) {
    if (rental) run.quotes.replaces(urn, rental);
    const dropped = state.models.filter((model) => !includesId(gpu.models, model));
    if (rental && dropped.length > 0) await warnOfDroppedModels(run, urn, dropped, declaration.fleet);
    return result();
  }

  if (rental && updates.includes("name"))
    log.warn(urn, "Pendra can't rename a rental, so name applies from the next one.");
  const breach = rental && changes.changesLimit && (await optional(findBreach(run.connection, rental, gpu)));
  if (breach) log.warn(urn, `The update will fail, because of rental ${id}: ${breach}.`);
  // An earlier run may have left this member's old GPU running beside it.
  if (declaration.isUpdate) retireOld(run, urn);
  if (!declaration.isLast || !(await hasOtherOrders(run))) return result();
  log.info(urn, SETTLES);
  return { changes: true, replaces };
}

/** Pendra routes by model id. */
async function warnOfDroppedModels(
  { connection, log, views }: Pick<Run, "connection" | "log" | "views">,
  urn: string,
  dropped: string[],
  fleet?: Membership,
): Promise<void> {
  // A fleet has dropped a model when the last member that it keeps has, since a canary changes the first ones.
  const next = memberIndex(urn) + 1;
  const later = fleet && next !== fleet.size ? fleetOf(await views.read(), fleet.urn).entries : [];
  if (later.some((entry) => memberIndex(entry.urn) === next)) return;
  const advice = "For no downtime, serve both models, move the clients, and then drop the old one.";
  for (const model of dropped.filter((model) => log.isFirst(`dropped ${model.toLowerCase()}`))) {
    const risk = `This change drops ${model}, which has had requests in the last hour. Unless another GPU serves it, they will get 404.`;
    if (await optional(isInUse(connection, model))) log.warn(urn, `${risk} ${advice}`);
  }
}
