import { hasStatus } from "../../api/errors";
import { attempt, optional, PendraError } from "../../base/errors";
import type { Mistake } from "../../base/validation";
import type { Declaration, InputNotes } from "../../component/declaration";
import { UNKNOWN } from "../../component/values";
import type { Connection } from "../../core/connection";
import { choose } from "../../core/offers/choice";
import { budgetWarning, residencyWarning } from "../../core/offers/warnings";
import { describePrice } from "../../core/rental/status";
import { AdoptionRefused, describeDifference, findAdoptable } from "../../core/renting/adoption";
import { workerOf } from "../../core/serving/health";
import { MAY_NOT_INFER } from "../../core/serving/probe";
import { hasExpiry } from "../../core/terms";
import { freshClaim } from "../../state/claims";
import { type Inputs, readInputs } from "../../state/inputs";
import { FORMAT } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CheckRequest, CheckResult } from "../requests";
import type { Run } from "../run";
import { spareFor } from "./spare";

type Needs = Pick<
  Run,
  "connection" | "clock" | "keyFingerprint" | "journal" | "log" | "state" | "views" | "quotes"
>;

interface NewRental {
  urn: string;
  values: Partial<Inputs>;
  unknown: Set<string>;
  secrets: string[];
}

/** Finds mistakes before anything is spent. Only a rental about to be made is held against the catalogue. */
export async function check(
  run: Needs,
  { urn, olds, news, declaration }: CheckRequest,
): Promise<CheckResult> {
  const { options = {}, isUpdate = false } = declaration;
  const secrets = secretNames(declaration);
  run.log.secrets.learn(secrets, news);
  const { values, unknown, mistakes } = readInputs(news);
  const isNew = Object.keys(olds).length === 0;
  if (values && isNew) requireProgramsKey(run.keyFingerprint, declaration);
  const declaredBy = values && isUpdate ? run.connection.client.identity : undefined;
  run.journal.checked(urn, declaration, { isNew, adoptId: values?.adoptId, declaredBy });

  if (options.deletedWith) {
    mistakes.push({
      property: "",
      reason:
        "This GPU has the deletedWith option, perhaps from a parent or a transform. Pulumi would then skip the stop, " +
        "and leave the GPU billing. Remove the option, or move the GPU out of that parent.",
    });
  }
  if (options.retainOnDelete) {
    const warning =
      "retainOnDelete leaves this GPU billing outside the stack when it is deleted or replaced.";
    run.log.warnOnce(urn, warning, `retain ${urn}`);
  }
  const plan =
    values && isNew
      ? await planRental(run, { urn, values, unknown, secrets }, isUpdate)
      : { claim: olds.__claim };
  mistakes.push(...(plan.mistakes ?? []));

  const given = Object.entries(news).filter(([name]) => name !== "pendra" && name !== "__claim");
  // A policy and `cost` are shown neither a resource's options nor a name that begins with underscores.
  const notes: InputNotes = {
    ...(options.retainOnDelete && { retainOnDelete: true }),
    ...(plan.spareId && { keeps: plan.spareId }),
  };
  return {
    inputs: {
      ...Object.fromEntries(given),
      ...(Object.keys(notes).length > 0 && { pendra: notes }),
      ...FORMAT,
      ...(plan.claim !== undefined && { __claim: plan.claim }),
    },
    failures: mistakes,
  };
}

/** Throws unless the provider has the key that the program saw, which is the one that the user meant. */
function requireProgramsKey(own: string | undefined, { keyFingerprint }: Declaration): void {
  if (!keyFingerprint || own === keyFingerprint) return;
  throw new PendraError(
    `The provider has ${own ? "another API key than" : "no API key, unlike"} the program, so nothing was rented. ` +
      "Pulumi before 3.139 doesn't pass pendra:apiKey to dynamic providers: upgrade it, or set the same key in " +
      "PENDRA_API_KEY. An inline program needs the same key in its own environment as in the workspace's envVars.",
  );
}

async function planRental(
  run: Needs,
  wanted: NewRental,
  isUpdate: boolean,
): Promise<{ claim: unknown; spareId?: string; mistakes?: Mistake[] }> {
  const { connection, journal, state, views } = run;
  const { urn, values, unknown } = wanted;
  const reading = isUpdate ? state.history() : undefined;
  const adopts = values.adoptId !== undefined || unknown.has("adoptId");
  const [permissions, { mistakes, spareId }] = await Promise.all([
    checkPermissions(connection, values),
    adopts
      ? checkAdoption(run, wanted).then((mistakes) => ({ mistakes, spareId: undefined }))
      : checkNewRental(run, wanted, isUpdate),
  ]);
  const history = await reading;
  // A saved plan holds only if the preview left the claim open.
  const claim =
    history && freshClaim(connection.client, history instanceof PendraError ? undefined : history);
  journal.planned(urn, { claim: claim?.id, spareId });
  if (history) {
    // Here, and not in `create`, since `deleteBeforeReplace` stops the old GPU between the two.
    const view = await views.read();
    const problem = view.stateProblem ?? (history instanceof PendraError && views.refusal(history));
    if (problem) throw problem;
  }
  return { claim: claim ?? UNKNOWN, spareId, mistakes: [...mistakes, ...permissions] };
}

/** Finds out before anything is rented that the key can't do what the inputs ask. */
async function checkPermissions(
  connection: Connection,
  { probe, expireWhenIdle }: Partial<Inputs>,
): Promise<Mistake[]> {
  if (probe && hasStatus(await connection.servedModels.read(), 403))
    return [{ property: "probe", reason: `${MAY_NOT_INFER}.` }];
  if (expireWhenIdle === undefined || !hasStatus(await connection.inflight.read(), 403)) return [];
  const reason =
    'expireWhenIdle needs a key with the "Usage & workers" permission. Without it, the GPU would never count as idle.';
  return [{ property: "expireWhenIdle", reason }];
}

async function checkAdoption(
  run: Pick<Needs, "connection" | "log">,
  { urn, values, unknown }: NewRental,
): Promise<Mistake[]> {
  const { adoptId } = values;
  if (!adoptId || unknown.size > 0) return [];

  const rental = await attempt(findAdoptable(run.connection, adoptId, values as Inputs));
  if (rental instanceof AdoptionRefused) return [{ property: "adoptId", reason: rental.message }];
  if (rental instanceof PendraError) {
    run.log.warnOnce(urn, `adoptId wasn't checked. ${rental.message}`);
    return [];
  }
  const name = (await workerOf(run.connection, rental))?.workerName;
  run.log
    .at(urn)
    .warn(
      `Will adopt rental ${rental.id}${name ? `, whose worker is named "${name}"` : ""}, at ${describePrice(rental.pricePerHourGbp)}. ` +
        "If another stack holds it, both will own it, and a destroy of either will stop it: " +
        "remove it from the other with `pulumi state delete` first.",
    );
  return [];
}

async function checkNewRental(
  run: Needs,
  { urn, values, unknown, secrets }: NewRental,
  isUpdate: boolean,
): Promise<{ mistakes: Mistake[]; spareId?: string }> {
  const { connection } = run;
  const report = run.log.at(urn);
  const hasModels = Boolean(values.models?.length);
  const [catalogue, models, spend, rentals, workers] = await Promise.all([
    connection.catalogue.read(),
    hasModels ? connection.models.read() : [],
    connection.spend.read(),
    connection.rentals.read(),
    connection.workers.read(),
  ]);

  const gpuIsUnknown = unknown.has("gpuModelId") || (unknown.has("models") && !values.gpuModelId);
  const choice = choose(gpuIsUnknown ? { ...values, gpuModelId: [] } : values, catalogue, models);
  run.log.secrets.learn(secrets, ...choice.candidates);

  // A spare has the price that it was rented at, whatever the catalogue says now. A preview reads the state only
  // if Pendra has some GPU that fits.
  const inputs = values as Inputs;
  const mayHaveSpare =
    unknown.size === 0 &&
    (isUpdate ||
      rentals instanceof PendraError ||
      rentals.some((rental) => !describeDifference(rental, inputs)));
  const spare = mayHaveSpare ? await optional(spareFor(run, urn, inputs)) : undefined;
  if (spare) {
    report.info(`Will keep rental ${spare.rental.id}, which is serving, and rent nothing.`);
    return { mistakes: [], spareId: spare.rental.id };
  }

  if (choice.mistakes.length > 0) return choice;
  for (const warning of choice.warnings) run.log.warnOnce(urn, warning);
  report.info(run.quotes.add(urn, choice.candidates, connection.client.settings.baseUrl));
  if (!(spend instanceof PendraError)) {
    run.log.warnOnce(urn, budgetWarning(spend, run.quotes.addedPerHourGbp, run.clock.now()), "budget");
  }
  if (values.tierId && !(rentals instanceof PendraError) && !(catalogue instanceof PendraError)) {
    run.log.warnOnce(urn, residencyWarning(values.tierId, choice.models, rentals, catalogue));
  }
  if (hasExpiry(values) && run.log.isFirst("expiry")) {
    report.info(
      "Pendra can't stop a GPU at a set time. One that has expired is stopped by the next `pulumi up`, or by `npx pulumi-pendra reap`, so run that on a schedule.",
    );
  }
  if (hasStatus(workers, 403) && run.log.isFirst("no proof")) {
    report.info(
      "This key can't read workers, so it can't recover a rental that a killed run or an unanswered request " +
        'has lost. A key that also has the "Usage & workers" permission can.',
    );
  }
  return { mistakes: [] };
}
