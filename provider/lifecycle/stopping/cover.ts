import { checkExpiry } from "../../actions/expiry";
import { findNotServing, look } from "../../actions/observe";
import { SECOND } from "../../base/clock";
import { attempt, optional, PendraError } from "../../base/errors";
import type { Connection } from "../../core/connection";
import { locate } from "../../core/rental/locate";
import { hasEnded } from "../../core/rental/status";
import { isDown } from "../../core/serving/condition";
import { hasExpiry } from "../../core/terms";
import { coverOf, membersInService, needsFleetCover, type OldEntry } from "../../rules/cover";
import { otherHolder } from "../../rules/holders";
import type { Deletion, Gap } from "../../rules/stop";
import { type DeclaredGpu, entryOf, type View } from "../../rules/view";
import type { RentalEntry } from "../../state/entries";
import type { Run } from "../run";
import { joinWait, type Waiter } from "../wait/waits";

// Gathers the evidence for a delete. `coverOf` says which GPUs must be serving, and this finds out whether they are.

export type Replacer = Waiter & Pick<Run, "clock" | "channel" | "outcomes">;

/** A GPU of a cover, with the id of its rental. */
type Covering = Pick<Gap, "urn" | "role"> & { id: string; gpu?: DeclaredGpu };

/** Looks that were made side by side count as one if they ended this close together. */
const AT_ONCE_MS = 2 * SECOND;
const MOST_ROUNDS = 5;

const covering = (gpu: DeclaredGpu, role: Gap["role"]): Required<Covering> => ({
  urn: gpu.urn,
  role,
  id: gpu.current?.id ?? "",
  gpu,
});

/** `others` are the entries that hold the same rental, and are going too. */
export async function deletionOf(run: Replacer, old: OldEntry, ...others: OldEntry[]): Promise<Deletion> {
  const view = await run.views.read();
  const covers = [old, ...others].map((each) => coverOf(view, each));
  if (covers.every(({ isWaived }) => isWaived) || otherHolder(view, old.id, [old.token]) === "staying")
    return { kind: "delete", mayBeServing: true, gaps: [], isWaived: true };

  // With no entry to go by, any GPU that wasn't rented may have this one's name.
  const successors = covers.flatMap(({ successor, successors }) =>
    successors.map((gpu) =>
      covering(gpu, successor || !entryOf(view, old) ? "successor" : "possible successor"),
    ),
  );
  const notRented = successors
    .filter(({ id }) => !id)
    .map((gpu): Gap => ({ ...gpu, condition: "not rented" }));
  if (old.unanswered || view.stopped.has(old.id))
    return { kind: "delete", mayBeServing: false, gaps: notRented };

  const hasFailed =
    run.outcomes?.mayHide(old.urn) ||
    view.gpus.some(({ phase }) => phase === "failed" || phase === "unanswered");
  const mayBeUndeclared = hasFailed && covers.some(({ successor }) => !successor);
  const gaps = notRented.length > 0 ? notRented : await findGaps(run, view, old, successors);
  const mayBeServing = (gaps.length === 0 && !mayBeUndeclared) || (await mayBeLive(run.connection, old));
  return { kind: "delete", mayBeServing, mayBeUndeclared, gaps };
}

/** For a GPU whose place a rollout needs. Two live GPUs of one member cover each other. */
export async function roomFrom(
  run: Replacer,
  entry: RentalEntry,
  coveredBy?: RentalEntry,
): Promise<Deletion> {
  const sibling = { urn: entry.urn, role: "successor" as const };
  const gaps = coveredBy
    ? await lookAt(run, [{ ...sibling, id: coveredBy.id }, ...(await fleetCover(run, entry))])
    : [{ ...sibling, condition: "not rented" as const }];
  // The look at a GPU that falters takes a minute, so the cover's answer is the one that comes first.
  const hasFailed =
    gaps.length > 0 && isDown((await findNotServing(run.connection, [entry], run.signal)).get(entry.id));
  return { kind: "delete", mayBeServing: !hasFailed, gaps: hasFailed ? [] : gaps };
}

async function findGaps(
  run: Replacer,
  view: View,
  old: OldEntry,
  successors: Required<Covering>[],
): Promise<Gap[]> {
  const cover: Covering[] = [];
  for (const successor of successors) {
    const condition = await awaitReady(run, view, old, successor);
    if (condition === "serving") cover.push(successor);
    else if (condition !== "expired") return [{ ...successor, condition }];
  }
  // Those waits may have been long, and other members may have become ready meanwhile.
  const members = await fleetCover(run, entryOf(view, old));
  const gaps = await lookAt(run, [
    ...cover,
    ...members.filter(({ urn }) => !cover.some((other) => other.urn === urn)),
  ]);
  if (gaps.length === 0 || gaps.some(({ role }) => role !== "member")) return gaps;
  return needsFleetCover((await look(run.connection, [old])).get(old.id)) ? gaps : [];
}

/** Waits for a successor that hasn't been ready yet. With "expired", it is past its expiry and so is the old GPU. */
async function awaitReady(
  run: Replacer,
  view: View,
  old: OldEntry,
  { gpu, role }: Required<Covering>,
): Promise<Gap["condition"] | "expired"> {
  const { connection, journal } = run;
  const rental = journal.pageOf(gpu.urn)?.rental;
  if (gpu.phase === "stopped" || gpu.phase === "expiring") {
    // It may never have served, so its expiry counts only if the old GPU is past that too.
    const expiry = rental ?? gpu.expiry ?? {};
    const live = hasExpiry(expiry) && (await optional(locate(connection, old)));
    return live && (await checkExpiry(connection, live, expiry, entryOf(view, old))).isExpired
      ? "expired"
      : "ended";
  }
  if (!rental) return gpu.phase === "waiting" || gpu.phase === "failed" ? "unknown" : "serving";
  if (gpu.fleet?.maxSurge && role === "successor" && !journal.waitOf(gpu.urn)) return "wait left out";
  const wasReady = view.entries.some(({ id, wasReady }) => id === rental.id && wasReady);
  if ((wasReady && !run.waits.has(rental.id)) || (await optional(joinWait(run, rental)))) return "serving";
  const condition = (await look(connection, [rental])).get(rental.id) ?? "unknown";
  return isDown(condition) ? condition : "unknown";
}

/** Another provider's key may be another organisation's, so each GPU is looked at with its own. */
async function lookAt(
  { connection, channel, journal, clock, signal }: Replacer,
  cover: Covering[],
): Promise<Gap[]> {
  const byProvider = Map.groupBy(cover, ({ urn, gpu }) =>
    !gpu || journal.pageOf(urn) || connection.hasIdentity(gpu.declaredBy)
      ? ""
      : JSON.stringify(gpu.declaredBy),
  );
  for (let rounds = 1; rounds <= MOST_ROUNDS; rounds++) {
    const answeredAt: number[] = [];
    const ask = async ([provider, gpus]: [string, Covering[]]): Promise<Gap[]> => {
      const targets = gpus.map(({ id, role }) => ({ id, trustedInList: role === "member" }));
      const failing = await (provider
        ? channel.findNotServing(targets, signal)
        : findNotServing(connection, targets, signal));
      answeredAt.push(clock.now());
      return gpus.flatMap((gpu) => (failing.has(gpu.id) ? { ...gpu, condition: failing.get(gpu.id)! } : []));
    };
    const gaps = (await Promise.all([...byProvider].map(ask))).flat();
    if (gaps.length > 0 || clock.now() - Math.min(...answeredAt) <= AT_ONCE_MS) return gaps;
  }
  return cover.map((gpu) => ({ ...gpu, condition: "unknown" }));
}

async function mayBeLive(connection: Connection, old: OldEntry): Promise<boolean> {
  const rental = await attempt(locate(connection, old));
  return rental instanceof PendraError || (rental !== undefined && !hasEnded(rental));
}

async function fleetCover({ views }: Replacer, entry: RentalEntry | undefined): Promise<Covering[]> {
  return membersInService(await views.read(), entry?.resource.parent).map((gpu) => covering(gpu, "member"));
}
