import { look } from "../../actions/observe";
import { abortable } from "../../base/async";
import { SECOND } from "../../base/clock";
import { attempt, messageOf, PendraError } from "../../base/errors";
import { sentences } from "../../base/text";
import { memberIndex } from "../../component/names";
import type { Connection } from "../../core/connection";
import { locate, UnexplainedAbsence } from "../../core/rental/locate";
import type { Conditions } from "../../core/serving/condition";
import { oldEntryOf, successorOf } from "../../rules/cover";
import { goingWith, type Member, membersOf, nextStep, surgeOf } from "../../rules/rollout";
import { hasInputs } from "../../rules/spares";
import type { Deletion } from "../../rules/stop";
import type { RentalEntry } from "../../state/entries";
import type { Inputs } from "../../state/inputs";
import { deletionOf, type Replacer, roomFrom } from "./cover";
import { describeRefusal } from "./refusals";
import { stopIfAllowed } from "./stop";

// Carries out the steps that rules/rollout.ts works out, for the members of fleets that have `maxSurge`.

/** Beyond a rent interval, how long the engine gets to ask about a member's wait once no other wait is running. */
const WAIT_CHECKED_WITHIN_MS = 5 * SECOND;

/** Waits until renting this member's next GPU keeps its fleet within bounds, and takes that place. */
export async function awaitRoom(run: Replacer, urn: string, inputs: Inputs): Promise<void> {
  const { journal, state, views, queue, log, clock, connection } = run;
  const { fleet, options } = journal.pageOf(urn)?.declaration ?? {};
  const isCanary = (member: string): boolean => memberIndex(member) < (fleet?.canaries ?? 0);
  // All that a canary knows of the other members' models is that they aren't its own.
  const fits = (entry: RentalEntry): boolean =>
    isCanary(entry.urn) === isCanary(urn)
      ? hasInputs(entry, inputs, options)
      : !hasInputs(entry, inputs, options) &&
        hasInputs(entry, { ...inputs, models: entry.state.models ?? [], gpuModelId: undefined }, options);
  while (fleet?.maxSurge) {
    const snapshot = await state.atStart();
    const change = journal.nextChange();
    const conditions = await observe(connection, membersOf(views.of(snapshot), fleet.urn), urn);
    // Nothing is awaited from here until the place is taken, so no other create can take the same one.
    const members = membersOf(views.of(snapshot), fleet.urn, conditions);
    const step = nextStep(members, urn, conditions, fits);
    if (step.action === "rent") return journal.reached(urn, "renting");
    if (step.action === "wait") {
      log.at(urn).progress(`waiting for its turn, with ${surgeOf(members)} being replaced`);
      // Room can also come from an old GPU that has ended, which the last look may have missed.
      await abortable(Promise.race([change, clock.sleep(connection.settings.rentIntervalMs)]), queue.signal);
      continue;
    }
    const why =
      step.action === "halt"
        ? step.why
        : await stop(run, step.entry, () => roomFrom(run, step.entry, step.coveredBy));
    if (why) throw new PendraError(`The rollout has halted. ${why}`);
  }
}

/** Once a member has its GPU, stops its old ones in the background. A failure halts the rollout. */
export function retireOld(run: Replacer, urn: string): void {
  retire(run, urn).catch((error: unknown) => run.journal.halted(urn, messageOf(error)));
}

async function retire(run: Replacer, urn: string): Promise<void> {
  const { journal, views, log } = run;
  const { fleet, current } = journal.pageOf(urn)?.gpu ?? {};
  if (!fleet?.maxSurge) return;
  // Other members wait for this one's old GPUs to stop, and a read that fails now may work for them.
  while ((await run.state.atStart()) instanceof PendraError)
    await abortable(run.clock.sleep(SECOND), run.signal);
  const view = await views.read();
  const oldOnes = (members: Member[]): RentalEntry[] =>
    members.find(({ gpu }) => gpu?.urn === urn)?.earlier.filter(({ id }) => id !== current?.id) ?? [];
  const before = membersOf(view, fleet.urn);
  if (oldOnes(before).length === 0) return;
  const old = oldOnes(membersOf(view, fleet.urn, await observe(run.connection, before, urn)));
  if (old.length === 0) return;

  await untilWaitIsChecked(run, urn);
  for (const entry of old) {
    const why = await stop(run, entry, () => deletionOf(run, { ...oldEntryOf(entry), urn }));
    if (why) return journal.halted(urn, why);
  }
  const members = membersOf(await views.read(), fleet.urn);
  const done = members.filter(({ gpu, count }) => gpu?.current && count <= 1).length;
  log.at(fleet.urn).progress(`rolling: ${done} of ${fleet.size} done, ${surgeOf(members)} under way`);
}

/** The front ends hand the engine a few waits at a time, and `--target` can leave one out for good. */
async function untilWaitIsChecked(
  { journal, clock, connection, signal }: Replacer,
  urn: string,
): Promise<void> {
  const patienceMs = connection.settings.rentIntervalMs + WAIT_CHECKED_WITHIN_MS;
  for (let giveUpAt = clock.now() + patienceMs; !journal.waitOf(urn) && clock.now() < giveUpAt;) {
    await abortable(Promise.race([journal.nextChange(), clock.sleep(WAIT_CHECKED_WITHIN_MS)]), signal);
    if (journal.facts().gpus.some(({ phase }) => phase === "waiting")) giveUpAt = clock.now() + patienceMs;
  }
}

/** Looks at the GPUs of this member, and of those that have two. */
async function observe(connection: Connection, members: Member[], urn: string): Promise<Conditions> {
  const entries = members.flatMap(({ gpu, count, earlier }) =>
    gpu?.urn === urn || count > 1 ? earlier : [],
  );
  const targets = entries.map(({ id }) => ({ id, trustedInList: true }));
  const conditions = await look(connection, targets);
  // One look can't tell a passing 404 from a rental that Pendra has forgotten, or that is in the organisation which
  // the fleet is leaving. Either would hold its place for good, so both are left to the engine.
  for (const { id, state } of entries.filter(({ id }) => conditions.get(id) === "unknown")) {
    const rental = await attempt(locate(connection, { ...state, id }));
    const isElsewhere = rental instanceof UnexplainedAbsence && !connection.hasIdentity(state.seenBy);
    if (!rental || isElsewhere) conditions.set(id, "ended");
  }
  return conditions;
}

/** Gives the reason if the GPU still counts against the fleet's bound. */
async function stop(
  run: Replacer,
  entry: RentalEntry,
  gather: () => Promise<Deletion>,
): Promise<string | undefined> {
  const { id, urn, token, state, resource } = entry;
  // The stored value can't be read if it is secret.
  const drainSeconds = state.drainSeconds ?? run.journal.pageOf(urn)?.rental?.drainSeconds;
  const view = await run.views.read();
  // A lower member that shares the GPU lets go of it only once it has been given another, and that serves.
  const going = goingWith(view, entry).filter(
    (each) => each.urn === urn || successorOf(view, oldEntryOf(each))?.current,
  );
  const sharers = going.filter((each) => each.urn !== urn);
  for (const sharer of sharers) await untilWaitIsChecked(run, sharer.urn);
  const request = { ...state, id, urn, token, alsoGoing: going.map(({ token }) => token), drainSeconds };
  const outcome = await stopIfAllowed(run, request, async () => {
    const theirs = await Promise.all(sharers.map((sharer) => deletionOf(run, oldEntryOf(sharer))));
    const own = await gather();
    return { ...own, gaps: [own, ...theirs].flatMap(({ gaps }) => gaps) };
  });
  const members = membersOf(await run.views.read(), resource.parent ?? "");
  if (!members.some(({ earlier }) => earlier.some((other) => other.token === token))) return undefined;
  if (outcome.action !== "keep") return `Another entry holds rental ${id}.`;
  const { problem, advice } = describeRefusal(outcome);
  return sentences(problem, advice);
}
