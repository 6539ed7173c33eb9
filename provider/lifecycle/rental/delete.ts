import { SECOND } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { peekPlacement } from "../../core/limits/audit";
import { billingOf, type Failure, RentalError } from "../../core/rental/failures";
import { locate } from "../../core/rental/locate";
import { engineGone } from "../../engine/shutdown";
import { decideStop, type ReasonToKeep } from "../../rules/stop";
import { type OpenOrder, unansweredOrder } from "../../state/entries";
import { readRentalState } from "../../state/outputs";
import { settleOtherOrders, stopOrders } from "../stopping/lost-rentals";
import type { EntryRequest } from "../requests";
import type { CurrentRental, Run } from "../run";
import { stopIfAllowed } from "../stopping/stop";
import { describeForLog } from "../wait/waits";

const NEXT_UP = "The next `pulumi up` that succeeds removes it.";

const WHY_KEPT: Partial<Record<ReasonToKeep, Pick<Failure, "problem" | "advice">>> = {
  "about to be adopted": {
    problem: "The GPU wasn't stopped, since an adoptId in this stack asks for it.",
    advice: "Run `pulumi up` again without deleteBeforeReplace, or remove adoptId to rent afresh.",
  },
  "successor not rented": {
    problem: "The old GPU was kept, because a GPU that may be its successor wasn't rented.",
    advice: NEXT_UP,
  },
  "successor not serving": {
    problem: "The old GPU was kept, because a GPU that may be its successor isn't serving.",
    advice: `${NEXT_UP} If the other GPU is kept as stopped or offline, change its generation.`,
  },
  "run has failed": {
    problem: "The GPU was kept, because a failure in this run may be why the program didn't declare it.",
    advice: NEXT_UP,
  },
};

export async function remove(run: Run, { urn, id, outputs }: EntryRequest): Promise<void> {
  const gpu = { ...readRentalState(outputs), id };
  run.secrets.learn(gpu.secrets, gpu);
  run.stack.findBy(gpu, urn);
  const stored = (await run.stack.rentals()).find(({ state }) => state.token === gpu.token);
  const report = run.reporter(urn ?? stored?.urn ?? gpu.rentalUrn);

  const unanswered = unansweredOrder(stored?.urn ?? gpu.rentalUrn, gpu);
  if (unanswered) await removeUnanswered(run, gpu, unanswered, report);
  else await run.deletes.during(() => removeRental(run, gpu, report));

  // With no GPU left in the program, no create or diff has settled what a killed run lost.
  if (run.entries.all().length === 0 && run.isFirst("settle on delete"))
    await failLast(run, settleOtherOrders(run, report));
}

/** A failure makes the engine call off the deletes that it hasn't begun, and those GPUs would bill on. */
async function failLast(run: Run, work: Promise<void>): Promise<void> {
  const failure = await attempt(work);
  if (!failure) return;
  await run.deletes.untilQuietFor(SECOND);
  throw failure;
}

async function removeRental(run: Run, gpu: CurrentRental, report: Reporter): Promise<void> {
  const { connection } = run;
  const { id } = gpu;
  const [placement, outcome] = await Promise.all([
    peekPlacement(connection, id),
    attempt(stopIfAllowed(run, { ...gpu, report, occasion: () => run.successors.evidenceFor(gpu) })),
  ]);
  if (outcome instanceof RentalError) throw outcome;
  if (outcome instanceof PendraError)
    throw await kept(run, gpu, { problem: `The GPU wasn't stopped. ${outcome.message}` });
  if (outcome.action === "keep") throw await kept(run, gpu, whyKept(outcome.reason));
  if (outcome.action === "release")
    return report.info(`Rental ${id} keeps running, since another entry holds it.`);

  const { rental } = outcome;
  report.info(
    rental ? `Stopped: ${describeForLog(run, gpu, rental, placement)}` : `Rental ${id} was already gone.`,
  );
  const successor = await run.successors.find(gpu.token);
  if (successor?.created && !successor.waitIsDeclared) {
    report.warn(
      "This command left out the GPU's wait, so its outputs still describe the old rental. " +
        "Run `pulumi up` to bring them up to date.",
    );
  }
}

function whyKept(reason: ReasonToKeep): Pick<Failure, "problem" | "advice"> {
  return WHY_KEPT[reason] ?? { problem: `The GPU wasn't stopped. ${engineGone().message}` };
}

async function kept(
  run: Run,
  gpu: CurrentRental,
  why: Pick<Failure, "problem" | "advice">,
): Promise<RentalError> {
  const billing = run.signal.aborted ? "unknown" : billingOf(await attempt(locate(run.connection, gpu)));
  return new RentalError({ ...why, rentalId: gpu.id, billing });
}

async function removeUnanswered(
  run: Run,
  gpu: CurrentRental,
  order: OpenOrder,
  report: Reporter,
): Promise<void> {
  await failLast(run, stopOrders(run, [order], report, true));
  const verdict = decideStop({ ...(await run.successors.evidenceFor(gpu)), engineIsAlive: true });
  if (verdict.action === "keep") throw new RentalError(whyKept(verdict.reason));
}
