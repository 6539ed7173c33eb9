// A scaled fleet has an entry of its own. Its `check` reads the load and puts the size among the checked inputs,
// which the engine shows as its outputs even in a preview, and the front end then declares that many members. So
// `--target`, a refresh and a destroy, which call no `check`, go by the stored size.
//
// The stored size is only what the last run wanted. If a fleet of 2 was to grow to 5, and the run was killed with
// a third GPU on order, the fleet has 2 members and perhaps 3 workers. The next size is worked out from those.
import { isDeepStrictEqual } from "node:util";
import { decideSize, type ScaledFleet, type SizeDecision } from "../actions/load";
import { traceOrders } from "../actions/orders";
import { omitNullish, pick } from "../base/collections";
import { orThrow, PendraError } from "../base/errors";
import { includesId } from "../base/ids";
import type { Mistake } from "../base/validation";
import { PRICED_INPUTS } from "../component/fleet";
import { isSameEntry, memberUrn } from "../component/names";
import { allBounds, boundsAt, highestMax, parseScale, type Scale } from "../component/scale";
import { containsUnknown, type Properties, withSecrets } from "../component/values";
import type { Connection } from "../core/connection";
import { choose } from "../core/offers/choice";
import { hasExpiry } from "../core/terms";
import { knownRentals } from "../rules/holders";
import { withinBounds } from "../rules/sizing";
import { fleetOf, hasProgram } from "../rules/view";
import { isSpentBy, newestFinished } from "../state/claims";
import type { RentalEntry } from "../state/entries";
import { type ReadInputs, readInputs } from "../state/inputs";
import type { CheckRequest, CreateRequest, Entry, Handlers } from "./requests";
import type { Run } from "./run";
import { hasOtherOrders, settleOtherOrders, type Settler } from "./stopping/lost-rentals";

/** What decides the fleet's cost. A preview shows a step, which `cost` can price, only if one of these changes. */
const OUTPUTS = ["size", "__secrets", ...PRICED_INPUTS];

export const fleetSize: Handlers<Settler> = {
  async check(run, request) {
    const { urn, olds, news, declaration } = request;
    const { secretInputs = [], fleet } = declaration;
    run.log.secrets.learn(secretInputs, news);
    if (containsUnknown(news.scale) || secretInputs.includes("scale"))
      throw new PendraError("scale must be a plain value, since the members are named from it.");
    const { scale, members, failures } = readFleet(news);
    if (failures) return { inputs: news, failures };

    const models = members.flatMap(({ values }) => values?.models ?? []);
    const { kind, size, reason, newAfter = null } = await findSize(run, request, { scale, models });
    if (kind === "forbidden") throw new PendraError(`scale can't work with this key. ${reason}`);
    if (run.log.isFirst(`size ${urn}`)) run.log[kind === "doubt" ? "warn" : "info"](urn, reason);
    // With no member, no GPU's step will settle what a killed run ordered, or hold the inputs against the catalogue.
    if (size === 0 && declaration.isLast) run.journal.endsProgram = urn;
    const inputs = {
      ...news,
      scale,
      size,
      __fleet: fleet?.urn ?? "",
      __secrets: secretInputs,
      __newAfter: newAfter,
    };
    const isUnchecked = size === 0 && differs({ ...olds, size }, inputs);
    return { inputs, failures: isUnchecked ? await checkOffers(run.connection, members) : [] };
  },
  async diff(run, { urn, outputs, inputs }) {
    const changes = differs(outputs, inputs) || ((await mustSettle(run, urn)) && (await hasOtherOrders(run)));
    return { changes, replaces: [] };
  },
  create: record,
  update: record,
  read: async (_, { outputs }) => sizeEntry(outputs),
  delete: async () => undefined,
};

async function record(run: Settler, { urn, inputs }: CreateRequest): Promise<Entry> {
  if (await mustSettle(run, urn)) await settleOtherOrders(run, urn);
  return sizeEntry(inputs);
}

/** The scale, and the inputs of the ordinary members and then of those that `next` changes. */
function readFleet(news: Properties): { scale: Scale; members: ReadInputs[]; failures?: Mistake[] } {
  const { scale: given, next, ...common }: Properties = { ...news, size: undefined };
  const { count: staged = 0, ...changed } = (next ?? {}) as { count?: number };
  const scale = parseScale(given);
  const members = [readInputs(common), ...(staged ? [readInputs({ ...common, ...changed })] : [])];
  const [main = {}, canary] = members.map(({ values }) => values);

  const keeper = hasExpiry(main)
    ? "expireAfter or expireWhenIdle"
    : (["whenStopped", "whenOffline"] as const).find((name) => main[name] === "keep")?.concat(': "keep"');
  if (keeper)
    throw new PendraError(`scale can't be used with ${keeper}, which keeps a member that doesn't serve.`);
  // A model with no GPU shows no load, so a fleet that shrank onto its canaries would never grow again.
  const lost = main.models?.find((model) => canary?.models && !includesId(canary.models, model));
  if (
    lost &&
    staged < highestMax(scale) &&
    allBounds(scale).some(({ min, max }) => min <= staged && max > 0)
  ) {
    throw new PendraError(
      `The fleet could shrink to the members that next changes, and then none would serve ${lost}. ` +
        `Raise every min above next.count (${staged}), or add that model to next.models.`,
    );
  }
  return { scale, members, failures: members.find(({ values }) => !values)?.mistakes };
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
    return { kind: "doubt", ...withinBounds(boundsAt(wanted.scale, connection.serverNow()), size, why) };
  };
  if (snapshot instanceof PendraError) {
    // The stored size may be one that a failed run never reached, and a later read of the state would let this run act on it.
    const refusal = declaration.isUpdate && views.refusal(snapshot);
    if (refusal) throw refusal;
    return hold(olds.size, "the stack's state", snapshot);
  }

  const view = views.of(snapshot);
  // After a rename by alias, the state may still have the members under the fleet's old URN.
  const before = fleetOf(view, olds.__fleet as string | undefined).entries;
  const entries = before.length > 0 ? before : fleetOf(view, declaration.fleet?.urn).entries;
  const isNew = entries.length === 0 && olds.size === undefined;
  const sharesModel = ({ state }: RentalEntry): boolean =>
    state.models?.some((id) => includesId(wanted.models, id)) ?? true;
  const mayTakeOver = view.entries.some((entry) => !entries.includes(entry) && sharesModel(entry));
  // A fleet that was renamed with no alias stays new until an `up` succeeds, since its old GPUs have its load until then.
  if (mayTakeOver && (isNew || typeof olds.__newAfter === "string")) {
    const history = orThrow(await state.history());
    const after = isNew ? newestFinished(history) : String(olds.__newAfter);
    if (!isSpentBy(history, { after, at: 0 }))
      return { ...(await sizeForTakeover(connection, wanted)), newAfter: after };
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

async function sizeForTakeover(connection: Connection, fleet: ScaledFleet): Promise<SizeDecision> {
  const decision = await decideSize(connection, fleet);
  if (decision.kind !== "doubt") return decision;
  const why = "This fleet may be taking over from other GPUs, so it can't start at its min.";
  throw new PendraError(`${why} Try again. ${decision.reason}`);
}

const differs = (a: Properties, b: Properties): boolean =>
  OUTPUTS.some((name) => !isDeepStrictEqual(a[name] ?? null, b[name] ?? null));

function sizeEntry(fields: Properties): Entry {
  const outputs = withSecrets(omitNullish(pick(fields, ...OUTPUTS)), (fields.__secrets ?? []) as string[]);
  return { id: "size", outputs };
}

/** With no GPU in the program, the members' deletes settle lost rentals, where a failure holds up no stop. */
async function mustSettle({ journal, views }: Pick<Run, "journal" | "views">, urn: string): Promise<boolean> {
  if (journal.endsProgram !== urn) return false;
  const view = await views.read();
  return hasProgram(view) || view.entries.length === 0;
}
