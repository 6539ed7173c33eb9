import { look } from "../../actions/observe";
import { abortable } from "../../base/abort";
import { SECOND } from "../../base/clock";
import { attempt, messageOf, PendraError } from "../../base/errors";
import { locate, UnexplainedAbsence } from "../../core/rental/locate";
import { type Conditions, goingWith, membersOf, nextStep, surgeOf } from "../../rules/rollout";
import { hasInputs } from "../../rules/spares";
import type { Deletion } from "../../rules/stop";
import type { View } from "../../rules/view";
import type { RentalEntry } from "../../state/entries";
import type { Inputs } from "../../state/inputs";
import type { Context } from "../context";
import type { Covers } from "./cover";
import { describeRefusal } from "./refusals";
import { stopIfAllowed, type Stopper } from "./stop";

type Needs = Stopper & Pick<Context, "clock" | "log" | "queue"> & { covers: Covers };

/** Beyond a rent interval, how long the engine gets to ask about a member's wait once no other wait is running. */
const WAIT_CHECKED_WITHIN_MS = 5 * SECOND;

/** Carries out the steps that rules/rollout.ts works out, for the members of fleets that have `maxSurge`. */
export class Rollouts {
  constructor(private readonly run: Needs) {}

  /** Waits until renting this member's next GPU keeps its fleet within bounds, and takes that place. */
  async awaitRoom(urn: string, inputs: Inputs): Promise<void> {
    const { journal, state, views, queue, log, covers, clock, connection } = this.run;
    const { fleet, options } = journal.pageOf(urn)?.declaration ?? {};
    if (!fleet?.maxSurge) return;
    for (;;) {
      const snapshot = await state.atStart();
      const change = journal.nextChange();
      const conditions = await this.observe(views.of(snapshot), fleet.urn, urn);
      // Nothing is awaited from here until the place is taken, so no other create can take the same one.
      const members = membersOf(views.of(snapshot), fleet.urn, conditions);
      const step = nextStep(members, urn, conditions, (entry) => hasInputs(entry, inputs, options));
      if (step.action === "rent") return journal.renting(urn);
      if (step.action === "halt") throw halted(step.why);
      if (step.action === "stop") {
        const why = await this.stop(step.entry, () => covers.roomFrom(step.entry, step.coveredBy));
        if (why) throw halted(why);
      } else {
        log.at(urn).progress(`waiting for its turn, with ${surgeOf(members)} being replaced`);
        // Room can also come from an old GPU that has ended, which the last look may have missed.
        const lookAgain = clock.sleep(connection.client.settings.rentIntervalMs);
        await abortable(Promise.race([change, lookAgain]), queue.signal);
      }
    }
  }

  /** Once a member has its GPU, stops its old ones in the background. A failure halts the rollout. */
  retireOld(urn: string): void {
    const { journal } = this.run;
    this.retire(urn).catch((error: unknown) => journal.halted(urn, messageOf(error)));
  }

  private async retire(urn: string): Promise<void> {
    const { journal, views, covers, log } = this.run;
    const { fleet, current } = journal.pageOf(urn)?.gpu ?? {};
    if (!fleet?.maxSurge) return;
    const view = await views.read();
    const oldOnes = (conditions?: Conditions): RentalEntry[] =>
      membersOf(view, fleet.urn, conditions)
        .find(({ gpu }) => gpu?.urn === urn)
        ?.earlier.filter(({ id }) => id !== current?.id) ?? [];
    const old = oldOnes().length > 0 ? oldOnes(await this.observe(view, fleet.urn, urn)) : [];
    if (old.length === 0) return;

    await this.untilWaitIsChecked(urn);
    for (const entry of old) {
      const why = await this.stop(entry, () => covers.deletionOf({ ...entry.state, ...entry, urn }));
      if (why) return journal.halted(urn, why);
    }
    const members = membersOf(await views.read(), fleet.urn);
    const done = members.filter(({ gpu, count }) => gpu?.current && count <= 1).length;
    log.at(fleet.urn).progress(`rolling: ${done} of ${fleet.size} done, ${surgeOf(members)} under way`);
  }

  /** The front ends hand the engine a few waits at a time, and `--target` can leave one out for good. */
  private async untilWaitIsChecked(urn: string): Promise<void> {
    const { journal, clock, connection, signal } = this.run;
    const patienceMs = connection.client.settings.rentIntervalMs + WAIT_CHECKED_WITHIN_MS;
    for (let giveUpAt = clock.now() + patienceMs; !journal.waitOf(urn) && clock.now() < giveUpAt;) {
      await abortable(Promise.race([journal.nextChange(), clock.sleep(WAIT_CHECKED_WITHIN_MS)]), signal);
      if (journal.facts().gpus.some(({ phase }) => phase === "waiting")) giveUpAt = clock.now() + patienceMs;
    }
  }

  /** Looks at the GPUs of this member, and of those that have two. */
  private async observe(view: View, fleetUrn: string, urn: string): Promise<Conditions> {
    const { connection } = this.run;
    const members = membersOf(view, fleetUrn);
    const inQuestion = members
      .filter(({ gpu, count }) => gpu?.urn === urn || count > 1)
      .flatMap(({ earlier }) => earlier);
    const conditions = await look(
      connection,
      inQuestion.map(({ id }) => ({ id, trustedInList: true })),
    );
    // One look can't tell a passing 404 from a rental that Pendra has forgotten, or that is in the organisation which
    // the fleet is leaving. Either would hold its place for good, so both are left to the engine.
    for (const { id, state } of inQuestion.filter(({ id }) => conditions.get(id) === "unknown")) {
      const rental = await attempt(locate(connection, { ...state, id }));
      const isElsewhere =
        rental instanceof UnexplainedAbsence && !connection.client.hasIdentity(state.seenBy);
      if (!rental || isElsewhere) conditions.set(id, "ended");
    }
    return conditions;
  }

  /** Gives the reason if the GPU still counts against the fleet's bound. */
  private async stop(entry: RentalEntry, gather: () => Promise<Deletion>): Promise<string | undefined> {
    const { run } = this;
    const { id, urn, token, state, resource } = entry;
    // The stored value can't be read if it is secret.
    const drainSeconds = state.drainSeconds ?? run.journal.pageOf(urn)?.rental?.drainSeconds;
    const alsoGoing = goingWith(await run.views.read(), entry);
    const request = { ...state, id, token, alsoGoing, drainSeconds, report: run.log.at(urn) };
    const outcome = await stopIfAllowed(run, request, gather);
    const members = membersOf(await run.views.read(), resource.parent ?? "");
    if (!members.some(({ earlier }) => earlier.some((other) => other.token === token))) return undefined;
    if (outcome.action !== "keep") return `Another entry holds rental ${id}.`;
    const { problem, advice = "" } = describeRefusal(outcome);
    return `${problem} ${advice}`.trim();
  }
}

const halted = (why: string): PendraError => new PendraError(`The rollout has halted. ${why}`);
