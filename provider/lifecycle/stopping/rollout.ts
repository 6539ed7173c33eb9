import { abortable } from "../../base/abort";
import { attempt, PendraError } from "../../base/errors";
import type { Membership } from "../../component/fleet";
import { locateInList } from "../../core/rental/locate";
import { hasEnded, howToStop } from "../../core/rental/status";
import { servesNow } from "../../core/serving/health";
import { DEFAULT_DRAIN_SECONDS } from "../../core/stopping/drain";
import type { Deletion } from "../../rules/stop";
import type { RentalEntry } from "../../state/entries";
import type { CurrentRental, Run } from "../run";
import { type Outcome, stopIfAllowed, type StopRequest } from "./stop";

/** A member of a fleet, as the state had it when the run began. */
interface Member {
  /** Oldest first. The engine deletes all but the last only at the end of a run that succeeds. */
  entries: RentalEntry[];
  /** The ids of its rentals that count against `maxSurge`, with this run's own. */
  live: Set<string>;
  /** This run is bringing it back to one GPU. */
  isFollowed?: boolean;
  /** It has the program's inputs, and no old GPU. */
  isDone?: boolean;
}

/**
 * Replaces a fleet's members a few at a time. The engine would keep every old GPU until the end of the run, so
 * this stops each as soon as its successor serves, and holds back a rental that would exceed `maxSurge`.
 */
export class Rollouts {
  private readonly fleets = new Map<string, Promise<Map<string, Member>>>();
  /** The URNs of the fleets that have begun to roll. */
  private readonly rolling = new Set<string>();
  private wake: (() => void)[] = [];

  constructor(private readonly run: Run) {}

  /** Waits until renting this member's next GPU keeps its fleet within bounds. */
  async makeRoom(urn: string): Promise<void> {
    const found = await this.find(urn);
    if (!found) return;
    const { rollout, members, member } = found;
    const report = this.run.reporter(urn);
    // Its last replacement was cut short, and is itself being replaced now.
    if (this.liveIn(member).length > 1) await this.keepOne(member);

    while (this.liveIn(member).length > 0 && this.surgeOf(members) >= (rollout.maxSurge ?? Infinity)) {
      // A member that an earlier run left with two GPUs may have its turn only after this one.
      const leftover = members.find((other) => !other.isFollowed && this.liveIn(other).length > 1);
      if (leftover) {
        await this.keepOne(leftover);
        continue;
      }
      report.progress(`waiting for its turn, with ${rollout.maxSurge} being replaced`);
      await abortable(new Promise<void>((wake) => this.wake.push(wake)), this.run.queue.signal);
    }
    // This counts at once, so that no other create can take the same place.
    member.live.add(urn);
    member.isFollowed = true;
  }

  /** Call this when the create has ended: with the GPU that the member now has, or with none if it failed. */
  async follow(urn: string, gpu?: CurrentRental): Promise<void> {
    const found = await this.find(urn);
    if (!found) return;
    const { rollout, members, member } = found;
    member.live.delete(urn);
    member.isFollowed = gpu !== undefined;
    if (!gpu) return this.wakeAll();
    member.live.add(gpu.id);
    const old = this.liveIn(member).flatMap((id) =>
      member.entries.filter((entry) => entry.id === id && id !== gpu.id),
    );
    if (old.length > 0) this.rolling.add(rollout.urn);
    this.showProgress(rollout, members);
    for (const entry of old) {
      const request = this.stopRequest(entry, () =>
        this.run.successors.evidenceFor({ ...entry.state, ...request }),
      );
      const outcome = await attempt(stopIfAllowed(this.run, request));
      if (outcome instanceof PendraError || staysInFleet(outcome)) {
        const why = outcome instanceof PendraError ? outcome.message : `Rental ${gpu.id} isn't serving.`;
        return this.run.stopRenting(`The rollout has halted. ${why}`);
      }
      member.live.delete(entry.id);
    }
    member.isDone = true;
    this.showProgress(rollout, members);
    this.wakeAll();
  }

  /** Takes a member back to one GPU: the newest that has been ready and serves, or else any that serves. */
  private async keepOne(member: Member): Promise<void> {
    const { connection, signal } = this.run;
    const live = this.liveIn(member);
    const entries = member.entries.filter(({ id }) => live.includes(id));
    const proven = entries.toSorted((a, b) => Number(b.wasReady) - Number(a.wasReady));
    let kept: RentalEntry | undefined;
    for (const entry of proven) kept ??= (await servesNow(connection, entry.id, signal)) ? entry : undefined;

    for (const entry of entries.filter((entry) => entry !== (kept ?? proven[0]))) {
      const occasion = async (): Promise<Deletion> => ({
        occasion: "delete",
        mayBeServing: kept !== undefined || (await servesNow(connection, entry.id, signal)),
        successor: kept && (await servesNow(connection, kept.id, signal)) ? "serving" : "not serving",
        deleteBeforeReplace: false,
        newGpus: [],
        runHasFailed: false,
      });
      const outcome = await stopIfAllowed(this.run, this.stopRequest(entry, occasion));
      if (staysInFleet(outcome))
        throw new PendraError(
          `The rollout has no room, since rental ${entry.id} may be serving. ${howToStop(entry.id)}`,
        );
      member.live.delete(entry.id);
    }
  }

  private stopRequest(
    { id, urn, state }: RentalEntry,
    occasion: StopRequest["occasion"],
  ): StopRequest & { token: string } {
    const { token = "", seenBy, createdAt, workerId } = state;
    // The stored value can't be read if it is secret.
    const drainSeconds =
      state.drainSeconds ?? this.run.rentals.get(urn)?.drainSeconds ?? DEFAULT_DRAIN_SECONDS;
    return { id, token, seenBy, createdAt, workerId, drainSeconds, report: this.run.reporter(urn), occasion };
  }

  private async find(
    urn: string,
  ): Promise<{ rollout: Membership; members: Member[]; member: Member } | undefined> {
    const { run } = this;
    const rollout = run.declarations.get(urn)?.fleet;
    if (!rollout?.maxSurge) return undefined;
    const { rentals } = await run.stack.atStart();
    const token = run.entries.get(urn)?.previous?.token;
    const own =
      rentals.find(({ state }) => token && state.token === token) ??
      rentals.find((entry) => entry.urn === urn);
    if (!own) return undefined;

    const parent = own.resource.parent ?? "";
    if (!this.fleets.has(parent))
      this.fleets.set(parent, this.readMembers(rentals.filter(({ resource }) => resource.parent === parent)));
    const members = await this.fleets.get(parent);
    const member = members?.get(own.urn);
    return members && member && { rollout, members: [...members.values()], member };
  }

  private async readMembers(entries: RentalEntry[]): Promise<Map<string, Member>> {
    const members = new Map<string, Member>();
    for (const entry of entries) {
      const member = members.get(entry.urn) ?? { entries: [], live: new Set<string>() };
      members.set(entry.urn, member);
      member.entries.push(entry);
      if (isLeftToEngine(entry)) continue;
      const rental = await attempt(locateInList(this.run.connection, { ...entry.state, id: entry.id }));
      if (rental instanceof PendraError || (rental && !hasEnded(rental))) member.live.add(entry.id);
    }
    return members;
  }

  private liveIn({ live }: Member): string[] {
    return [...live].filter((id) => !this.run.stopped.has(id));
  }

  private surgeOf(members: Member[]): number {
    return members.reduce((sum, member) => sum + Math.max(this.liveIn(member).length - 1, 0), 0);
  }

  private showProgress({ urn: fleetUrn, size: count }: Membership, members: Member[]): void {
    if (!this.rolling.has(fleetUrn)) return;
    const done = members.filter(({ isDone }) => isDone).length;
    const text = `rolling: ${done} of ${Math.min(count, members.length)} done, ${this.surgeOf(members)} under way`;
    this.run.reporter(fleetUrn).progress(text);
  }

  private wakeAll(): void {
    for (const wake of this.wake.splice(0)) wake();
  }
}

/** A GPU that another resource adopts leaves the fleet, and no longer counts against its bound. */
function staysInFleet(outcome: Outcome): boolean {
  return outcome.action === "keep" && outcome.reason !== "about to be adopted";
}

/** The engine obeys the old entry's options, and runs its hooks only around its own delete. */
function isLeftToEngine({ resource, state }: RentalEntry): boolean {
  const hasDeleteHook = Object.keys(resource.resourceHooks ?? {}).some((hook) => hook.endsWith("Delete"));
  return Boolean(resource.retainOnDelete || hasDeleteHook || state.unanswered || !state.token);
}
