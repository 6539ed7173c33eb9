import { drainAndStop, type Outcome, type StopRequest } from "../../actions/stop";
import { otherHolder, unexpiredHolder } from "../../rules/holders";
import { decideStop, type Occasion } from "../../rules/stop";
import type { StackState } from "../../state/snapshot";
import type { Context } from "../context";

export type Stopper = Pick<Context, "connection" | "engine" | "signal" | "journal" | "state" | "views">;

export interface GuardedStop extends StopRequest {
  /** Of the entry that asks, if one does. */
  token?: string;
  /** The tokens of other entries that let go of the rental along with it. */
  alsoGoing?: string[];
  /** A later state than that at the start, to look in for other holders. */
  holders?: StackState;
}

/** How the lifecycle stops a GPU. `gather` finds the facts that are particular to the occasion, afresh for each verdict. */
export async function stopIfAllowed(
  run: Stopper,
  request: GuardedStop,
  gather: () => Promise<Occasion>,
): Promise<Outcome> {
  const { id, token = "", alsoGoing = [], holders } = request;
  const outcome = await drainAndStop(run.connection, { ...request, signal: run.signal }, async () => {
    const occasion = await gather();
    const engineHasGone = !(await run.engine.isAlive());
    if (occasion.kind === "unrecorded") return decideStop(occasion, { engineHasGone });

    const view = await run.views.read();
    const { entries = view.entries, deleting = [] } = holders ?? {};
    const latest = { ...view, entries, going: new Set([...view.going, ...deleting, ...alsoGoing]) };
    const holder =
      occasion.kind === "expiry" ? unexpiredHolder(view, { id, token }) : otherHolder(latest, id, [token]);
    return decideStop(occasion, { engineHasGone, otherHolder: holder, stateProblem: view.stateProblem });
  });
  if (outcome.action === "stop") run.journal.rentalStopped(id);
  return outcome;
}
