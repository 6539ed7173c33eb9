import { parseTime, SECOND } from "../../base/clock";
import { attempt, optional, PendraError } from "../../base/errors";
import { locate, type RentalRef } from "../../core/rental/locate";
import { hasEnded } from "../../core/rental/status";
import { checkExpiry, type Expiry, hasExpiry } from "../../actions/expiry";
import { servesNow } from "../../core/serving/health";
import type { Deletion, SuccessorState } from "../../rules/stop";
import type { RentalEntry } from "../../state/entries";
import type { RentalState } from "../../state/outputs";
import { type Gpu, holdingOf } from "../journal";
import type { Run } from "../run";

type OldEntry = RentalRef & Pick<RentalState, "token" | "unanswered">;

/** Many deletes can ask about one successor. */
const LOOK_FRESH_FOR_MS = SECOND;
const MOST_ROUNDS = 20;

/** Finds out what takes over from a GPU whose entry is going, and whether that serves. */
export class Successors {
  private readonly looks = new Map<string, { answeredAt: number; serves: Promise<boolean> }>();

  constructor(private readonly run: Run) {}

  /** The GPU that has the entry's name in the program now. A URN that the entry stored may be another's by now. */
  async find(token: string): Promise<Gpu | undefined> {
    const { entries, stack } = this.run;
    const gpus = entries.all();
    const compared = gpus.find(({ previous }) => previous?.token === token);
    if (compared || gpus.length === 0) return compared;
    // An alias renames only the newest of the entries that share a URN, so an older one is followed through that.
    const { rentals } = await stack.atStart();
    const urnAtStart = rentals.find(({ state }) => state.token === token)?.urn;
    const siblings = rentals.filter(({ urn }) => urn === urnAtStart).map(({ state }) => state.token);
    const renamed = entries.all().find(({ previous }) => previous && siblings.includes(previous.token));
    if (renamed) return renamed;
    // `--replace` skips the diff, and an entry that an earlier run replaced gets none.
    const stored = (await stack.currentRentals()).find(({ state }) => state.token === token);
    return entries.all().find(({ urn }) => urn === stored?.urn);
  }

  async evidenceFor(old: OldEntry): Promise<Deletion> {
    const { run } = this;
    const successor = await this.find(old.token);
    const stored = await run.stack.rentals();
    const gpus = run.entries.all();
    const own = stored.find(({ state }) => state.token === old.token);
    const facts = {
      occasion: "delete" as const,
      runHasFailed: gpus.some(({ failed }) => failed),
      newGpus: [],
    };

    // The engine deletes an entry that it has already replaced at the end of the run, never ahead of a create.
    const goesFirst = (gpu: Gpu | undefined): boolean =>
      Boolean(gpu?.deleteBeforeReplace && gpu.planned && !gpu.failed && !own?.resource.delete);
    if (
      goesFirst(successor) ||
      gpus.some((gpu) => own?.resource.replaceWith?.includes(gpu.urn) && goesFirst(gpu))
    ) {
      return { ...facts, mayBeServing: true, deleteBeforeReplace: true };
    }

    const candidates = successor ? [successor] : await this.mayBeRenamedTo(old);
    const states = await this.statesOf(candidates, old);
    const needsLook = facts.runHasFailed || states.some((state) => state !== "serving");
    const mayBeServing = !old.unanswered && !(needsLook && (await this.hasEnded(old)));
    // With the state unreadable, a GPU that wasn't rented may have this entry's name.
    const assumed = !own && states.includes("not rented") ? "not rented" : undefined;
    return {
      ...facts,
      mayBeServing,
      deleteBeforeReplace: false,
      successor: successor ? states[0] : assumed,
      newGpus: states,
    };
  }

  /** The GPUs that may be the old one under a new name with no alias. */
  private async mayBeRenamedTo(old: OldEntry): Promise<Gpu[]> {
    const { entries, stack, rentals } = this.run;
    if (entries.all().length === 0) return [];
    const atStart = (await stack.atStart()).rentals;
    // Its wait is deleted first, so an entry with none may be one that an earlier run refused to delete.
    const isRetry = atStart.some(({ state, hasWait }) => state.token === old.token && !hasWait);
    const isCandidate = ({ state, wasReady }: RentalEntry, gpu: Gpu): boolean =>
      !wasReady ||
      (isRetry &&
        rentals.get(gpu.urn)?.drift?.status !== "stopped" &&
        (state.adopted === true || !(parseTime(state.createdAt) < parseTime(old.createdAt))));
    return entries
      .all()
      .filter(
        (gpu) =>
          gpu.planned ??
          gpu.created ??
          gpu.wait ??
          atStart.some((entry) => entry.id === gpu.previous?.id && isCandidate(entry, gpu)),
      );
  }

  /** If one of several took long to answer, the others' answers are old by now, and all are asked again. */
  private async statesOf(gpus: Gpu[], old: OldEntry): Promise<SuccessorState[]> {
    const { clock } = this.run;
    for (let rounds = 1; ; rounds++) {
      const began = clock.now();
      const states = await Promise.all(gpus.map((gpu) => this.stateOf(gpu, old)));
      const isFresh = gpus.length === 1 || clock.now() - began <= 2 * LOOK_FRESH_FOR_MS;
      if (isFresh || rounds === MOST_ROUNDS || states.some((state) => state.startsWith("not"))) return states;
    }
  }

  private async stateOf(gpu: Gpu, old: OldEntry): Promise<SuccessorState> {
    const { run } = this;
    const holding = gpu.planned ? undefined : holdingOf(gpu);
    if (!holding) return "not rented";

    const local = run.rentals.get(gpu.urn);
    if (gpu.stoppedUnder)
      return (await this.wouldExpire(old, local ?? gpu.stoppedUnder)) ? "expired" : "not serving";
    if (!local && !run.connection.client.hasIdentity(holding.seenBy)) {
      // Another provider's key may be another organisation's, so only that provider can look.
      const hasServed = gpu.wait === "passed" || (!gpu.created && !gpu.wait);
      const serves = hasServed && (await this.look(holding.id, () => run.peerLooks.servesNow(holding.id)));
      return serves ? "serving" : "not serving";
    }
    const wasReady = (await run.stack.rentals()).some(({ id, wasReady }) => id === holding.id && wasReady);
    const needsWait = local && (run.waits.has(local.id) || !wasReady);
    if (needsWait && (await attempt(run.waits.join(local))) instanceof PendraError) return "not serving";
    const serves = await this.look(holding.id, () => servesNow(run.connection, holding.id, run.signal));
    return serves ? "serving" : "not serving";
  }

  private look(id: string, ask: () => Promise<boolean>): Promise<boolean> {
    const { clock } = this.run;
    const last = this.looks.get(id);
    if (last && clock.now() - last.answeredAt < LOOK_FRESH_FOR_MS) return last.serves;
    const look = {
      answeredAt: Infinity,
      serves: ask().finally(() => (look.answeredAt = clock.now())),
    };
    this.looks.set(id, look);
    return look.serves;
  }

  /** A successor that is past its expiry may never have served, so the old GPU must be past that expiry too. */
  private async wouldExpire(old: OldEntry, expiry: Expiry): Promise<boolean> {
    const { connection } = this.run;
    const rental = hasExpiry(expiry) && (await optional(locate(connection, old)));
    return Boolean(rental && (await checkExpiry(connection, rental, expiry)).isExpired);
  }

  private async hasEnded(old: OldEntry): Promise<boolean> {
    const rental = await attempt(locate(this.run.connection, old));
    return !rental || (!(rental instanceof PendraError) && hasEnded(rental));
  }
}
