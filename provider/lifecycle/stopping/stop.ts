import { drainAndStop, type Outcome, type StopRequest } from "../../actions/stop";
import { peekPlacement } from "../../core/limits/audit";
import { otherHolder, unexpiredHolder } from "../../rules/holders";
import { decideStop, type Occasion } from "../../rules/stop";
import type { RentalState } from "../../state/outputs";
import type { StackState } from "../../state/snapshot";
import type { Run } from "../run";

export type Stopper = Pick<Run, "connection" | "engine" | "signal" | "journal" | "state" | "views" | "log">;

interface GuardedStop extends Omit<StopRequest, "report"> {
  /** Of the row that shows the progress. */
  urn: string;
  /** Of the entry that asks, if one does. */
  token?: string;
  /** The tokens of other entries that let go of the rental along with it. */
  alsoGoing?: string[];
  /** A later state than that at the start, to look in for other holders. */
  holders?: StackState;
}

/** Finds the facts that are particular to the occasion, afresh for each verdict. */
type Gather = () => Occasion | Promise<Occasion>;

/** How the lifecycle stops a GPU. */
export async function stopIfAllowed(run: Stopper, request: GuardedStop, gather: Gather): Promise<Outcome> {
  const { id, urn, token = "", alsoGoing = [], holders } = request;
  const caller = { report: run.log.at(urn), signal: run.signal };
  const outcome = await drainAndStop(run.connection, { ...request, ...caller }, async () => {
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

/** The same, and it leaves a lasting record of the GPU in the log. */
export async function stopAndTell(
  run: Stopper,
  gpu: GuardedStop & RentalState,
  gather: Gather,
): Promise<Outcome> {
  const [placement, outcome] = await Promise.all([
    peekPlacement(run.connection, gpu.id),
    stopIfAllowed(run, gpu, gather),
  ]);
  if (outcome.action !== "stop") return outcome;
  const stopped = outcome.rental && `Stopped: ${run.log.describe(gpu, outcome.rental, placement)}`;
  run.log.info(gpu.urn, stopped ?? `Rental ${gpu.id} was already gone.`);
  return outcome;
}
