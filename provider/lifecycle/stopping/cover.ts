import { checkExpiry } from "../../actions/expiry";
import { findNotServing, look, type LookTarget } from "../../actions/observe";
import { SECOND } from "../../base/clock";
import { attempt, optional, PendraError } from "../../base/errors";
import { locate } from "../../core/rental/locate";
import { hasEnded } from "../../core/rental/status";
import { isDown } from "../../core/serving/condition";
import { hasExpiry } from "../../core/terms";
import { coverOf, membersInService, needsFleetCover, type OldEntry } from "../../rules/cover";
import { otherHolder } from "../../rules/holders";
import type { Conditions } from "../../rules/rollout";
import type { Deletion, Gap } from "../../rules/stop";
import { type DeclaredGpu, entryOf, type View } from "../../rules/view";
import type { RentalEntry } from "../../state/entries";
import type { Context } from "../context";
import type { Waits } from "../wait/waits";

type Needs = Pick<Context, "connection" | "signal" | "clock" | "journal" | "channel" | "views"> & {
  waits: Waits;
};

/** A GPU of a cover, with the id of its rental. */
type Covering = Pick<Gap, "urn" | "role"> & { id: string; gpu?: DeclaredGpu };

/** Looks that were made side by side count as one if they ended this close together. */
const AT_ONCE_MS = 2 * SECOND;
const MOST_ROUNDS = 5;

/** Gathers the evidence for a delete. `coverOf` says which GPUs must be serving, and this finds out whether they are. */
export class Covers {
  constructor(private readonly run: Needs) {}

  /** `going` is the entry that asks, and then any others that hold the same rental and are going too. */
  async deletionOf(...going: [OldEntry, ...OldEntry[]]): Promise<Deletion> {
    const [old] = going;
    const view = await this.run.views.read();
    const covers = going.map((each) => coverOf(view, each));
    const deletion = { kind: "delete" as const, mayBeServing: true, gaps: [] };
    if (covers.every(({ isWaived }) => isWaived) || otherHolder(view, old.id, [old.token]) === "staying")
      return { ...deletion, isWaived: true };

    // With no entry to go by, any GPU that wasn't rented may have this one's name.
    const successors = covers.flatMap(({ successor, successors }) =>
      successors.map((gpu) => ({
        gpu,
        role: successor || !entryOf(view, old) ? ("successor" as const) : ("possible successor" as const),
      })),
    );
    const notRented = successors.flatMap(({ gpu, role }): Gap[] =>
      gpu.current ? [] : [{ urn: gpu.urn, role, condition: "not rented" }],
    );
    if (old.unanswered || view.stopped.has(old.id))
      return { ...deletion, mayBeServing: false, gaps: notRented };

    const hasFailed = view.gpus.some(({ phase }) => phase === "failed" || phase === "unanswered");
    const mayBeUndeclared = hasFailed && covers.some(({ successor }) => !successor);
    const gaps = notRented.length > 0 ? notRented : await this.findGaps(view, old, successors);
    const mayBeServing = !((gaps.length > 0 || mayBeUndeclared) && (await this.hasEnded(old)));
    return { ...deletion, mayBeServing, mayBeUndeclared, gaps };
  }

  /** For a GPU whose place a rollout needs. Two live GPUs of one member cover each other. */
  async roomFrom(entry: RentalEntry, coveredBy: RentalEntry | undefined): Promise<Deletion> {
    const { connection, signal, views } = this.run;
    const isDownNow = async (): Promise<boolean> =>
      isDown((await findNotServing(connection, [entry], signal)).get(entry.id) ?? "serving");
    const sibling = { urn: entry.urn, role: "successor" as const };
    const gaps = coveredBy
      ? await this.lookAt([{ ...sibling, id: coveredBy.id }, ...fleetCover(await views.read(), entry)])
      : [{ ...sibling, condition: "not rented" as const }];
    // The look at a GPU that falters takes a minute, so the cover's answer is the one that comes first.
    return gaps.length > 0 && (await isDownNow())
      ? { kind: "delete", mayBeServing: false, gaps: [] }
      : { kind: "delete", mayBeServing: true, gaps };
  }

  /** Undefined unless these are this provider's rentals. */
  async lookForPeer(ids: string[]): Promise<Conditions | undefined> {
    const { journal, connection, signal } = this.run;
    return (
      journal.rentalWithId(ids[0]) &&
      findNotServing(
        connection,
        ids.map((id) => ({ id })),
        signal,
      )
    );
  }

  private async findGaps(
    view: View,
    old: OldEntry,
    successors: { gpu: DeclaredGpu; role: Gap["role"] }[],
  ): Promise<Gap[]> {
    const cover: Covering[] = [];
    for (const { gpu, role } of successors) {
      const readiness = await this.awaitReady(view, old, gpu, role);
      if (readiness === "ready") cover.push({ urn: gpu.urn, role, id: gpu.current?.id ?? "", gpu });
      else if (readiness !== "expired") return [{ urn: gpu.urn, role, condition: readiness }];
    }
    // Those waits may have been long, and other members may have become ready meanwhile.
    const members = fleetCover(await this.run.views.read(), entryOf(view, old));
    const gaps = await this.lookAt([
      ...cover,
      ...members.filter(({ urn }) => !cover.some((other) => other.urn === urn)),
    ]);
    if (gaps.length === 0 || gaps.some(({ role }) => role !== "member")) return gaps;
    return needsFleetCover((await look(this.run.connection, [old])).get(old.id)) ? gaps : [];
  }

  /** Waits for a successor that hasn't been ready yet. With "expired", it is past its expiry and so is the old GPU. */
  private async awaitReady(
    view: View,
    old: OldEntry,
    gpu: DeclaredGpu,
    role: Gap["role"],
  ): Promise<Gap["condition"] | "ready" | "expired"> {
    const { connection, journal, waits } = this.run;
    const rental = journal.pageOf(gpu.urn)?.rental;
    if (gpu.phase === "stopped" || gpu.phase === "expiring") {
      // It may never have served, so its expiry counts only if the old GPU is past that too.
      const expiry = rental ?? gpu.expiry ?? {};
      const live = hasExpiry(expiry) && (await optional(locate(connection, old)));
      return live && (await checkExpiry(connection, live, expiry, entryOf(view, old))).isExpired
        ? "expired"
        : "ended";
    }
    if (!rental) return gpu.phase === "waiting" || gpu.phase === "failed" ? "unknown" : "ready";
    if (gpu.fleet?.maxSurge && role === "successor" && !journal.waitOf(gpu.urn)) return "wait left out";
    const wasReady = view.entries.some(({ id, wasReady }) => id === rental.id && wasReady);
    if (wasReady && !waits.has(rental.id)) return "ready";
    if (!((await attempt(waits.join(rental))) instanceof PendraError)) return "ready";
    const condition = (await look(connection, [rental])).get(rental.id) ?? "unknown";
    return isDown(condition) ? condition : "unknown";
  }

  /** Another provider's key may be another organisation's, so each GPU is looked at with its own. */
  private async lookAt(cover: Covering[]): Promise<Gap[]> {
    if (cover.length === 0) return [];
    const { connection, channel, journal, clock, signal } = this.run;
    const byProvider = new Map<string, LookTarget[]>();
    for (const { id, urn, role, gpu } of cover) {
      const isOurs = !gpu || journal.pageOf(urn) || connection.client.hasIdentity(gpu.declaredBy);
      const key = isOurs ? "" : JSON.stringify(gpu.declaredBy);
      if (!byProvider.has(key)) byProvider.set(key, []);
      byProvider.get(key)?.push({ id, trustedInList: role === "member" });
    }

    for (let rounds = 1; ; rounds++) {
      const answeredAt: number[] = [];
      const ask = ([key, targets]: [string, LookTarget[]]): Promise<Conditions> =>
        (key
          ? channel.findNotServing(
              targets.map(({ id }) => id),
              signal,
            )
          : findNotServing(connection, targets, signal)
        ).finally(() => answeredAt.push(clock.now()));
      const failing = new Map((await Promise.all([...byProvider].map(ask))).flatMap((found) => [...found]));
      const isAtOnce = clock.now() - Math.min(...answeredAt) <= AT_ONCE_MS;
      if (failing.size === 0 && !isAtOnce && rounds < MOST_ROUNDS) continue;
      return cover.flatMap(({ id, urn, role }) =>
        failing.has(id) || (failing.size === 0 && !isAtOnce)
          ? [{ urn, role, condition: failing.get(id) ?? "unknown" }]
          : [],
      );
    }
  }

  private async hasEnded(old: OldEntry): Promise<boolean> {
    const rental = await attempt(locate(this.run.connection, old));
    return !rental || (!(rental instanceof PendraError) && hasEnded(rental));
  }
}

function fleetCover(view: View, entry: RentalEntry | undefined): Covering[] {
  return membersInService(view, entry?.resource.parent).map((gpu) => ({
    urn: gpu.urn,
    role: "member",
    id: gpu.current?.id ?? "",
    gpu,
  }));
}
