// A scaled fleet has an entry of its own. Its `check` reads the load and puts the size among the checked inputs,
// which the engine shows as its outputs even in a preview, and the front end then declares that many members. So
// `--target`, a refresh and a destroy, which call no `check`, go by the stored size.
//
// The stored size is only what the last run wanted. If a fleet of 2 was to grow to 5, and the run was killed with
// a third GPU on order, the fleet has 2 members and perhaps 3 workers. The next size is worked out from those.
import { isDeepStrictEqual } from "node:util";
import { decideSize, type ScaledFleet, type SizeDecision } from "../actions/load";
import { traceOrders } from "../actions/orders";
import { PendraError } from "../base/errors";
import { includesId } from "../base/ids";
import type { Mistake } from "../base/validation";
import { isSameEntry, memberUrn } from "../component/names";
import { allBounds, boundsAt, highestMax, parseScale, type Scale } from "../component/scale";
import { containsUnknown, type Properties, wrapSecret } from "../component/values";
import type { Connection } from "../core/connection";
import { choose } from "../core/offers/choice";
import { hasExpiry } from "../core/terms";
import { knownRentals } from "../rules/holders";
import { withinBounds } from "../rules/sizing";
import { fleetOf, hasProgram } from "../rules/view";
import { isSpentBy, newestFinished } from "../state/claims";
import { type ReadInputs, readInputs } from "../state/inputs";
import type {
  ChangeRequest,
  CheckRequest,
  CheckResult,
  CreateRequest,
  DiffResult,
  EntryRequest,
  EntryResult,
} from "./requests";
import type { Run } from "./run";
import { hasOtherOrders, settleOtherOrders } from "./stopping/lost-rentals";

/** What decides the fleet's cost. A preview shows a step, which `cost` can price, only if one of these changes. */
const OUTPUTS = [
  "size",
  "scale",
  "tierId",
  "gpuModelId",
  "models",
  "maxPricePerHourGbp",
  "next",
  "__secrets",
];

export async function check(run: Run, request: CheckRequest): Promise<CheckResult> {
  const { urn, olds, news, declaration } = request;
  const { secretInputs = [], fleet } = declaration;
  const { scale: given, next, ...common }: Properties = { ...news, size: undefined };
  run.log.secrets.learn(secretInputs, news);
  if (containsUnknown(given) || secretInputs.includes("scale"))
    throw new PendraError("scale must be a plain value, since the members are named from it.");
  const scale = parseScale(given);

  const { count: staged, ...changed } = (next ?? {}) as Properties;
  const members = [readInputs(common), ...(staged ? [readInputs({ ...common, ...changed })] : [])];
  refuseIdleMembers(members[0]?.values);
  const failures = members.map(({ mistakes }) => mistakes).find(({ length }) => length > 0);
  if (failures) return { inputs: news, failures };
  refuseLostModels(scale, Number(staged), members);

  const models = members.flatMap(({ values }) => values?.models ?? []);
  const { kind, size, reason, newAfter } = await findSize(run, request, { scale, models });
  if (kind === "forbidden") throw new PendraError(`scale can't work with this key. ${reason}`);
  if (run.log.isFirst(`size ${urn}`)) run.log.at(urn)[kind === "doubt" ? "warn" : "info"](reason);
  // With no member, no GPU's step will settle what a killed run ordered, or hold the inputs against the catalogue.
  if (size === 0 && declaration.isLast) run.journal.endsProgram = urn;
  const inputs = {
    ...news,
    scale,
    size,
    __fleet: fleet?.urn ?? "",
    __secrets: secretInputs,
    __newAfter: newAfter ?? null,
  };
  const isUnchecked = size === 0 && differs({ ...olds, size }, inputs);
  return { inputs, failures: isUnchecked ? await checkOffers(run.connection, members) : [] };
}

function refuseIdleMembers(values: ReadInputs["values"] = {}): void {
  const input = hasExpiry(values)
    ? "expireAfter or expireWhenIdle"
    : (["whenStopped", "whenOffline"] as const).find((name) => values[name] === "keep")?.concat(': "keep"');
  if (input)
    throw new PendraError(`scale can't be used with ${input}, which keeps a member that doesn't serve.`);
}

/** A model with no GPU shows no load, so a fleet that shrank onto its canaries would never grow again. */
function refuseLostModels(scale: Scale, staged: number, [main, next]: ReadInputs[]): void {
  const kept = next?.values?.models;
  const lost = kept && main?.values?.models?.find((model) => !includesId(kept, model));
  if (
    !lost ||
    staged >= highestMax(scale) ||
    allBounds(scale).every(({ min, max }) => min > staged || max === 0)
  )
    return;
  throw new PendraError(
    `The fleet could shrink to the members that next changes, and then none would serve ${lost}. ` +
      `Raise every min above next.count (${staged}), or add that model to next.models.`,
  );
}

async function checkOffers(connection: Connection, members: ReadInputs[]): Promise<Mistake[]> {
  const [catalogue, models] = await Promise.all([connection.catalogue.read(), connection.models.read()]);
  const known = members.filter(({ unknown }) => unknown.size === 0);
  return known.flatMap(({ values = {} }) => choose(values, catalogue, models).mistakes);
}

async function findSize(
  { connection, state, views }: Pick<Run, "connection" | "state" | "views">,
  { urn, olds, declaration }: CheckRequest,
  wanted: ScaledFleet,
): Promise<SizeDecision & { newAfter?: string }> {
  // The reply also gives Pendra's time, by which the schedule goes.
  const [snapshot, rentals] = await Promise.all([state.atStart(), connection.rentals.read()]);
  const hold = (size: unknown, what: string, { message }: PendraError): SizeDecision => {
    const why = `${what} can't be read. ${message}`;
    if (typeof size !== "number") throw new PendraError(`The fleet can't be sized, since ${why}`);
    return {
      kind: "doubt",
      ...withinBounds(boundsAt(wanted.scale, connection.client.serverNow()), size, why),
    };
  };
  // The stored size may be one that a failed run never reached, and a later read of the state would let this run act on it.
  const refusal = snapshot instanceof PendraError && declaration.isUpdate && views.refusal(snapshot);
  if (refusal) throw refusal;
  if (snapshot instanceof PendraError) return hold(olds.size, "the stack's state", snapshot);

  const view = views.of(snapshot);
  // After a rename by alias, the state may still have the members under the fleet's old URN.
  const before = fleetOf(view, olds.__fleet as string | undefined).entries;
  const entries = before.length > 0 ? before : fleetOf(view, declaration.fleet?.urn).entries;
  const isNew = entries.length === 0 && olds.size === undefined;
  const mayTakeOver = view.entries.some(
    (entry) =>
      !entries.includes(entry) &&
      (entry.state.models?.some((model) => includesId(wanted.models, model)) ?? true),
  );
  // A fleet that was renamed with no alias stays new until an `up` succeeds, since its old GPUs have its load until then.
  if (mayTakeOver && (isNew || typeof olds.__newAfter === "string")) {
    const history = await state.history();
    if (history instanceof PendraError) throw history;
    const after = isNew ? newestFinished(history) : String(olds.__newAfter);
    if (!isSpentBy(history, { after, at: 0 })) {
      const decision = await decideSize(connection, wanted);
      if (decision.kind !== "doubt") return { ...decision, newAfter: after };
      throw new PendraError(
        `This fleet may be taking over from other GPUs, so it can't start at its min. Try again. ${decision.reason}`,
      );
    }
  } else if (isNew) return decideSize(connection, wanted);

  const size = new Set(entries.map(({ urn }) => urn)).size;
  if (rentals instanceof PendraError) return hold(size, "the list of rentals", rentals);
  const orders = view.orders.filter((order) =>
    isSameEntry(order.urn.replace(/\d+$/, "0"), memberUrn(urn, 0)),
  );
  const fates = await traceOrders(connection, orders, () => knownRentals(view));
  const workerIds = [
    ...entries.map(({ id, state }) => rentals.find((rental) => rental.id === id)?.workerId ?? state.workerId),
    ...fates.map((fate) => (fate.outcome === "lost" ? fate.rental.workerId : undefined)),
  ].flatMap((id) => id ?? []);
  return decideSize(connection, { ...wanted, current: { size, workerIds } });
}

const differs = (a: Properties, b: Properties): boolean =>
  OUTPUTS.some((name) => !isDeepStrictEqual(a[name] ?? null, b[name] ?? null));

function entryOf(properties: Properties): EntryResult {
  const secrets = (properties.__secrets ?? []) as string[];
  const outputs = OUTPUTS.filter((name) => properties[name] != null).map((name): [string, unknown] => [
    name,
    secrets.includes(name) ? wrapSecret(properties[name]) : properties[name],
  ]);
  return { id: "size", outputs: Object.fromEntries(outputs) };
}

/** With no GPU in the program, the members' deletes settle lost rentals, where a failure holds up no stop. */
async function mustSettle({ journal, views }: Run, urn: string): Promise<boolean> {
  if (journal.endsProgram !== urn) return false;
  const view = await views.read();
  return hasProgram(view) || view.entries.length === 0;
}

export async function diff(run: Run, { urn, outputs, inputs }: ChangeRequest): Promise<DiffResult> {
  const changes = differs(outputs, inputs) || ((await mustSettle(run, urn)) && (await hasOtherOrders(run)));
  return { changes, replaces: [] };
}

export async function create(run: Run, { urn, inputs }: CreateRequest): Promise<EntryResult> {
  if (await mustSettle(run, urn)) await settleOtherOrders(run, run.log.at(urn));
  return entryOf(inputs);
}

export const update = create;
export const read = (_: Run, { outputs }: EntryRequest): EntryResult => entryOf(outputs);
export const remove = (): void => undefined;
