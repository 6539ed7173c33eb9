import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { fingerprint } from "../../api/settings";
import { filterFields, omitNullish } from "../../base/collections";
import { attempt, optional, PendraError, unlessFailed } from "../../base/errors";
import { describePrice } from "../../base/money";
import type { Mistake } from "../../base/validation";
import type { Declaration, InputNotes } from "../../component/declaration";
import { UNKNOWN } from "../../component/values";
import type { Connection } from "../../core/connection";
import { choose } from "../../core/offers/choice";
import { budgetWarning, residencyWarning } from "../../core/offers/warnings";
import { AdoptionRefused, describeDifference, findAdoptable } from "../../core/renting/adoption";
import { listedNameOf } from "../../core/serving/health";
import { MAY_NOT_INFER } from "../../core/serving/probe";
import { hasExpiry } from "../../core/terms";
import { freshClaim } from "../../state/claims";
import { type Inputs, readInputs } from "../../state/inputs";
import { FORMAT } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CheckRequest, CheckResult } from "../requests";
import type { Run } from "../run";
import { type SpareFinder, spareFor } from "./spare";

type Needs = SpareFinder & Pick<Run, "key" | "log" | "state" | "quotes">;
/** A rental that is about to be made. An input that isn't known yet is missing from its values. */
type NewRental = CheckRequest & { values: Partial<Inputs>; unknown: Set<string> };
type Plan = { mistakes: Mistake[]; spareId?: string; claim?: unknown };

const DELETED_WITH =
  "This GPU has the deletedWith option, perhaps from a parent or a transform. Pulumi would then skip the stop, " +
  "and leave the GPU billing. Remove the option, or move the GPU out of that parent.";
const RETAINED = "retainOnDelete leaves this GPU billing outside the stack when it is deleted or replaced.";
const NO_TIMER =
  "Pendra can't stop a GPU at a set time. One that has expired is stopped by the next `pulumi up`, or by `npx pulumi-pendra reap`, so run that on a schedule.";
const NO_PROOF =
  "This key can't read workers, so it can't recover a rental that a killed run or an unanswered request " +
  'has lost. A key that also has the "Usage & workers" permission can.';

/** Finds mistakes before anything is spent. Only a rental about to be made is held against the catalogue. */
export async function check(run: Needs, request: CheckRequest): Promise<CheckResult> {
  const { urn, olds, news, declaration } = request;
  const { deletedWith, retainOnDelete } = declaration.options ?? {};
  run.log.secrets.learn(secretNames(declaration), news);
  const { values, unknown, mistakes } = readInputs(news);
  const isNew = Object.keys(olds).length === 0;
  if (values && isNew) requireProgramsKey(run.key, declaration);
  const declaredBy = values && declaration.isUpdate ? run.connection.identity : undefined;
  run.journal.checked(urn, declaration, {
    phase: isNew ? "planned" : "checked",
    adoptId: values?.adoptId,
    declaredBy,
  });

  if (deletedWith) mistakes.push({ property: "", reason: DELETED_WITH });
  if (retainOnDelete) run.log.warnOnce(urn, RETAINED, `retain ${urn}`);
  const plan = values && isNew ? await planRental(run, { ...request, values, unknown }) : undefined;

  // A policy and `cost` are shown neither a resource's options nor a name that begins with underscores.
  const notes: InputNotes = omitNullish({
    retainOnDelete: retainOnDelete || undefined,
    keeps: plan?.spareId,
  });
  const added = {
    pendra: Object.keys(notes).length > 0 ? notes : null,
    __claim: plan?.claim ?? olds.__claim,
  };
  const given = filterFields(news, (name) => !(name in added));
  return {
    inputs: { ...given, ...FORMAT, ...omitNullish(added) },
    failures: [...mistakes, ...(plan?.mistakes ?? [])],
  };
}

/** Throws unless the provider has the key that the program saw, which is the one that the user meant. */
function requireProgramsKey(own: string | undefined, { keyFingerprint }: Declaration): void {
  if (!keyFingerprint || (own && fingerprint(own) === keyFingerprint)) return;
  throw new PendraError(
    `The provider has ${own ? "another API key than" : "no API key, unlike"} the program, so nothing was rented. ` +
      "Pulumi before 3.139 doesn't pass pendra:apiKey to dynamic providers: upgrade it, or set the same key in " +
      "PENDRA_API_KEY. An inline program needs the same key in its own environment as in the workspace's envVars.",
  );
}

async function planRental(run: Needs, wanted: NewRental): Promise<Plan> {
  const { connection, journal, state, views } = run;
  const { urn, values, unknown, declaration } = wanted;
  const adopts = values.adoptId !== undefined || unknown.has("adoptId");
  const [history, permissions, { mistakes, spareId }] = await Promise.all([
    declaration.isUpdate ? state.history() : undefined,
    checkPermissions(connection, values),
    adopts ? checkAdoption(run, wanted) : checkNewRental(run, wanted),
  ]);
  // A saved plan holds only if the preview left the claim open.
  const claim = history && freshClaim(connection, unlessFailed(history));
  journal.planned(urn, { claim: claim?.id, spareId });
  if (history) {
    // Here, and not in `create`, since `deleteBeforeReplace` stops the old GPU between the two.
    const { stateProblem } = await views.read();
    const problem = stateProblem ?? (history instanceof PendraError && views.refusal(history));
    if (problem) throw problem;
  }
  return { claim: claim ?? UNKNOWN, spareId, mistakes: [...mistakes, ...permissions] };
}

/** Finds out before anything is rented that the key can't do what the inputs ask. */
async function checkPermissions(connection: Connection, inputs: Partial<Inputs>): Promise<Mistake[]> {
  if (inputs.probe && hasStatus(await connection.share(endpoints.servedModels()).read(), 403))
    return [{ property: "probe", reason: `${MAY_NOT_INFER}.` }];
  if (inputs.expireWhenIdle === undefined || !hasStatus(await connection.inflight.read(), 403)) return [];
  const reason =
    'expireWhenIdle needs a key with the "Usage & workers" permission. Without it, the GPU would never count as idle.';
  return [{ property: "expireWhenIdle", reason }];
}

async function checkAdoption({ connection, log }: Needs, { urn, values, unknown }: NewRental): Promise<Plan> {
  if (!values.adoptId || unknown.size > 0) return { mistakes: [] };
  const rental = await attempt(findAdoptable(connection, values.adoptId, values as Inputs));
  if (rental instanceof AdoptionRefused)
    return { mistakes: [{ property: "adoptId", reason: rental.message }] };
  if (rental instanceof PendraError) log.warnOnce(urn, `adoptId wasn't checked. ${rental.message}`);
  else log.warn(urn, describeAdoption(rental, await listedNameOf(connection, rental)));
  return { mistakes: [] };
}

const describeAdoption = ({ id, pricePerHourGbp }: Rental, name?: string): string =>
  `Will adopt rental ${id}${name ? `, whose worker is named "${name}"` : ""}, at ${describePrice(pricePerHourGbp)}. ` +
  "If another stack holds it, both will own it, and a destroy of either will stop it: " +
  "remove it from the other with `pulumi state delete` first.";

async function checkNewRental(run: Needs, { urn, values, unknown, declaration }: NewRental): Promise<Plan> {
  const { connection, log, quotes } = run;
  const [catalogue, models, spend, rentals, workers] = await Promise.all([
    connection.catalogue.read(),
    values.models?.length ? connection.models.read() : [],
    connection.spend.read().then(unlessFailed),
    connection.rentals.read().then(unlessFailed),
    connection.workers.read(),
  ]);
  const gpuIsUnknown = unknown.has("gpuModelId") || (unknown.has("models") && !values.gpuModelId);
  const choice = choose(gpuIsUnknown ? { ...values, gpuModelId: [] } : values, catalogue, models);
  log.secrets.learn(secretNames(declaration), ...choice.candidates);

  // A spare has the price that it was rented at, whatever the catalogue says now. A preview reads the state only
  // if Pendra has some GPU that fits.
  const inputs = values as Inputs;
  const mayFit = (): boolean => rentals?.some((rental) => !describeDifference(rental, inputs)) ?? true;
  const mayHaveSpare = unknown.size === 0 && (declaration.isUpdate || mayFit());
  const spareId = mayHaveSpare ? (await optional(spareFor(run, urn, inputs)))?.rental.id : undefined;
  if (spareId) {
    log.info(urn, `Will keep rental ${spareId}, which is serving, and rent nothing.`);
    return { mistakes: [], spareId };
  }
  if (choice.mistakes.length > 0) return choice;

  for (const warning of choice.warnings) log.warnOnce(urn, warning);
  log.info(urn, quotes.add(urn, choice.candidates, connection.settings.baseUrl));
  if (spend)
    log.warnOnce(urn, budgetWarning(spend, quotes.addedPerHourGbp, connection.clock.now()), "budget");
  if (values.tierId && rentals && !(catalogue instanceof PendraError))
    log.warnOnce(urn, residencyWarning(values.tierId, choice.models, rentals, catalogue));
  if (hasExpiry(values) && log.isFirst(NO_TIMER)) log.info(urn, NO_TIMER);
  if (hasStatus(workers, 403) && log.isFirst(NO_PROOF)) log.info(urn, NO_PROOF);
  return { mistakes: [] };
}
