import { hasStatus } from "../../api/errors";
import { attempt, PendraError } from "../../base/errors";
import type { Mistake } from "../../base/validation";
import { choose } from "../../core/offers/choice";
import { budgetWarning, residencyWarning } from "../../core/offers/warnings";
import { describePrice } from "../../core/rental/status";
import { AdoptionRefused, findAdoptable } from "../../core/renting/adoption";
import { hasExpiry } from "../../actions/expiry";
import { workerOf } from "../../core/serving/health";
import { MAY_NOT_INFER } from "../../core/serving/probe";
import { claimOf, freshClaim, keptClaim, OPEN_CLAIM } from "../../state/claims";
import { type Inputs, readInputs } from "../../state/inputs";
import { FORMAT } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CheckRequest, CheckResult } from "../requests";
import type { Run } from "../run";

interface NewRental {
  urn: string;
  values: Partial<Inputs>;
  unknown: Set<string>;
  secrets: string[];
}

/** Finds mistakes before anything is spent. Only a rental about to be made is held against the catalogue. */
export async function check(run: Run, { urn, olds, news, declaration }: CheckRequest): Promise<CheckResult> {
  const { options = {}, isUpdate = false } = declaration;
  const secrets = secretNames(declaration);
  run.secrets.learn(secrets, news);
  const { values, unknown, mistakes } = readInputs(news);
  const isNew = Object.keys(olds).length === 0;
  if (values && isNew) run.requireProgramsKey(declaration);
  const claim = !isNew
    ? keptClaim(olds)
    : values && isUpdate
      ? freshClaim(run.connection.client)
      : OPEN_CLAIM;
  run.entries.laterAdoptions = declaration.laterAdoptions ?? [];
  run.entries.record(urn, {
    deleteBeforeReplace: options.deleteBeforeReplace,
    declaredBy: values && isUpdate ? run.connection.client.identity : undefined,
    planned: isNew ? { adoptId: values?.adoptId } : undefined,
    claim: isNew ? claimOf(claim)?.id : undefined,
  });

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
    run.warnOnce(urn, warning, `retain ${urn}`);
  }
  if (values && isNew) {
    const adopts = values.adoptId !== undefined || unknown.has("adoptId");
    mistakes.push(
      ...(await (adopts ? checkAdoption : checkNewRental)(run, { urn, values, unknown, secrets })),
    );
  }

  if (values && isNew) mistakes.push(...(await checkPermissions(run, values)));

  const given = Object.entries(news).filter(([name]) => name !== "pendra" && name !== "__claim");
  // The engine shows a policy neither this option nor a name that begins with underscores.
  const forPolicies = options.retainOnDelete ? { pendra: { retainOnDelete: true } } : {};
  return {
    inputs: { ...Object.fromEntries(given), ...forPolicies, ...FORMAT, ...(values && claim) },
    failures: mistakes,
  };
}

/** Finds out before anything is rented that the key can't do what the inputs ask. */
async function checkPermissions(run: Run, { probe, expireWhenIdle }: Partial<Inputs>): Promise<Mistake[]> {
  if (probe && hasStatus(await run.connection.servedModels.read(), 403))
    return [{ property: "probe", reason: `${MAY_NOT_INFER}.` }];
  if (expireWhenIdle === undefined || !hasStatus(await run.connection.inflight.read(), 403)) return [];
  const reason =
    'expireWhenIdle needs a key with the "Usage & workers" permission. Without it, the GPU would never count as idle.';
  return [{ property: "expireWhenIdle", reason }];
}

async function checkAdoption(run: Run, { urn, values, unknown }: NewRental): Promise<Mistake[]> {
  const { adoptId } = values;
  if (!adoptId || unknown.size > 0) return [];

  const rental = await attempt(findAdoptable(run.connection, adoptId, values as Inputs));
  if (rental instanceof AdoptionRefused) return [{ property: "adoptId", reason: rental.message }];
  if (rental instanceof PendraError) {
    run.warnOnce(urn, `adoptId wasn't checked. ${rental.message}`);
    return [];
  }
  const name = (await workerOf(run.connection, rental))?.workerName;
  run
    .reporter(urn)
    .warn(
      `Will adopt rental ${rental.id}${name ? `, whose worker is named "${name}"` : ""}, at ${describePrice(rental.pricePerHourGbp)}. ` +
        "If another stack holds it, both will own it, and a destroy of either will stop it: " +
        "remove it from the other with `pulumi state delete` first.",
    );
  return [];
}

async function checkNewRental(run: Run, { urn, values, unknown, secrets }: NewRental): Promise<Mistake[]> {
  const { connection } = run;
  const report = run.reporter(urn);
  const hasModels = Boolean(values.models?.length);
  const [catalogue, models, spend, rentals, workers] = await Promise.all([
    connection.catalogue.read(),
    hasModels ? connection.models.read() : [],
    connection.spend.read(),
    hasModels ? connection.rentals.read() : [],
    connection.workers.read(),
  ]);

  const gpuIsUnknown = unknown.has("gpuModelId") || (unknown.has("models") && !values.gpuModelId);
  const choice = choose(gpuIsUnknown ? { ...values, gpuModelId: [] } : values, catalogue, models);
  run.secrets.learn(secrets, ...choice.candidates);
  for (const warning of choice.warnings) run.warnOnce(urn, warning);
  if (choice.mistakes.length > 0) return choice.mistakes;

  report.info(run.quotes.add(urn, choice.candidates));
  if (!(spend instanceof PendraError)) {
    run.warnOnce(urn, budgetWarning(spend, run.quotes.addedPerHourGbp, run.clock.now()), "budget");
  }
  if (values.tierId && !(rentals instanceof PendraError) && !(catalogue instanceof PendraError)) {
    run.warnOnce(urn, residencyWarning(values.tierId, choice.models, rentals, catalogue));
  }
  if (hasExpiry(values) && run.isFirst("expiry")) {
    report.info(
      "Pendra can't stop a GPU at a set time. One that has expired is stopped by the next `pulumi up`, or by `npx pulumi-pendra reap`, so run that on a schedule.",
    );
  }
  if (hasStatus(workers, 403) && run.isFirst("no proof")) {
    report.info(
      "This key can't read workers, so it can't recover a rental that a killed run or an unanswered request " +
        'has lost. A key that also has the "Usage & workers" permission can.',
    );
  }
  return [];
}
