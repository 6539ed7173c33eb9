import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import { type Failure, RentalError } from "../../core/rental/failures";
import { NoAnswerError, placeOrder } from "../../core/renting/order";
import { rent, type Renter } from "../../core/renting/rent";
import { describeDoubt, traceOrder } from "../../core/renting/tracing";
import { engineGone } from "../../engine/shutdown";
import type { Inputs } from "../../state/inputs";
import type { Context } from "../context";
import type { RetriedOrder } from "../journal";
import { followHoldings } from "../stopping/lost-rentals";
import { stopIfAllowed, type Stopper } from "../stopping/stop";

type Needs = Stopper & Pick<Context, "clock" | "log" | "queue">;

export interface Wanted {
  urn: string;
  inputs: Inputs;
  claim: string;
  workerName: string;
}

/** A POST got no answer, and no rental with its claim has been found. */
export class StillUnanswered extends RentalError {
  constructor(
    failure: Failure,
    readonly order: RetriedOrder,
  ) {
    super(failure);
  }
}

/** Rents a new GPU when its turn in the queue comes. */
export function rentInTurn(run: Needs, { urn, inputs, claim, workerName }: Wanted): Promise<Rental> {
  const { connection, queue, engine, clock } = run;
  const { client } = connection;
  const report = run.log.at(urn);
  const beforeSending = async (): Promise<void> => {
    if (!(await engine.isAlive())) throw engineGone();
    queue.signal.throwIfAborted();
  };
  const place: Renter["place"] = (offer) =>
    placeOrder({ ...offer, name: workerName }, { client, queue, report, beforeSending });

  return queue.inTurn(report, async () => {
    const result = await attempt(rent(connection, inputs, { place, report, signal: queue.signal }));
    if (result instanceof NoAnswerError) {
      const { gpuModelId, sentAt } = result.post;
      const terms = { gpuModelId: [gpuModelId], tierId: inputs.tierId, models: inputs.models };
      const times = { earliest: client.serverClock.earliest(sentAt), sentBy: clock.now() };
      const order = {
        urn,
        keptAs: "entry" as const,
        isSpent: false,
        claim,
        seenBy: client.identity,
        ...terms,
        ...times,
      };
      return findUnanswered(run, order, result.message);
    }
    if (hasStatus(result, 401, 402, 403)) queue.close(`Another rental failed. ${result.message}`);
    if (result instanceof PendraError) throw result;
    if (!(await engine.isAlive())) throw await stopUnrecorded(run, result, report);
    return result;
  });
}

/** Each retry of a create whose POST got no answer looks for another rent interval. */
export function lookAgain(run: Needs, order: RetriedOrder): Promise<Rental> {
  const extended = { ...order, sentBy: run.clock.now() + SECOND, retries: (order.retries ?? 0) + 1 };
  return findUnanswered(run, extended, "An earlier attempt got no answer.");
}

async function findUnanswered(run: Needs, order: RetriedOrder, cause: string): Promise<Rental> {
  const report = run.log.at(order.urn);
  const finding = await traceOrder(run.connection, order, await followHoldings(run), {
    report,
    signal: run.signal,
  });
  if (finding.outcome === "found") {
    report.warn(`${cause} The request did rent ${finding.rental.id}, as its worker's name shows.`);
    return finding.rental;
  }

  // Even with no sign of a rental, the claim is kept: the list may lag by more than we assume.
  run.journal.unanswered(order);
  const { problem, advice } =
    finding.outcome === "in doubt"
      ? describeDoubt(finding)
      : { problem: "No rental of ours is listed yet.", advice: "" };
  const failure: Failure = {
    problem: `${cause} The request wasn't sent again, because it may have worked. ${problem}`,
    billing: "unknown",
    advice:
      `The stack's state keeps the request, and the next \`pulumi up\` or \`pulumi destroy\` settles it. ${advice}`.trim(),
  };
  throw new StillUnanswered(failure, order);
}

/** The CLI was killed during the POST, so this id can never reach the state. */
async function stopUnrecorded(run: Needs, rental: Rental, report: Reporter): Promise<RentalError> {
  const lastChance = run.clock.now() + 2 * SECOND;
  const request = { ...rental, seenBy: run.connection.client.identity, drainSeconds: 0, report };
  const outcome = await attempt(
    stopIfAllowed(run, request, () =>
      Promise.resolve({ kind: "unrecorded", justReceived: run.clock.now() < lastChance }),
    ),
  );
  const billing = outcome instanceof PendraError || outcome.action !== "stop" ? "unknown" : "no";
  return new RentalError({ problem: engineGone().message, rentalId: rental.id, billing });
}
