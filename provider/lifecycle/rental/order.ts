import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { attempt, optional, orThrow } from "../../base/errors";
import { type Failure, RentalError } from "../../core/rental/failures";
import { NoAnswerError } from "../../core/renting/queue";
import { rent, type Renter } from "../../core/renting/rent";
import { describeDoubt, traceOrder } from "../../core/renting/tracing";
import { engineGone } from "../../engine/shutdown";
import type { Occasion } from "../../rules/stop";
import type { Inputs } from "../../state/inputs";
import type { RetriedOrder } from "../journal";
import type { Run } from "../run";
import { followHoldings, type Settler } from "../stopping/lost-rentals";
import { stopIfAllowed } from "../stopping/stop";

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
export function rentInTurn(
  run: Settler & Pick<Run, "queue">,
  { urn, inputs, claim, workerName }: Wanted,
): Promise<Rental> {
  const { connection, queue, clock } = run;
  const report = run.log.at(urn);
  const place: Renter["place"] = (offer) => queue.send(connection, { ...offer, name: workerName }, report);

  return queue.inTurn(report, async () => {
    const result = await attempt(rent(connection, inputs, { place, report, signal: queue.signal }));
    if (result instanceof NoAnswerError) {
      const terms = { gpuModelId: [result.post.gpuModelId], tierId: inputs.tierId, models: inputs.models };
      const times = { earliest: connection.serverClock.earliest(result.post.sentAt), sentBy: clock.now() };
      const order = { urn, claim, seenBy: connection.identity, ...terms, ...times };
      return findUnanswered(run, { ...order, keptAs: "entry" }, result.message);
    }
    if (hasStatus(result, 401, 402, 403)) queue.close(`Another rental failed. ${result.message}`);
    const rental = orThrow(result);
    if (await run.engine.isAlive()) return rental;
    throw await stopUnrecorded(run, rental, urn);
  });
}

/** Each retry of a create whose POST got no answer looks for another rent interval. */
export function lookAgain(run: Settler, order: RetriedOrder): Promise<Rental> {
  const extended = { ...order, sentBy: run.clock.now() + SECOND, retries: (order.retries ?? 0) + 1 };
  return findUnanswered(run, extended, "An earlier attempt got no answer.");
}

/** If it finds no rental, it leaves the order in the journal, and throws. */
async function findUnanswered(run: Settler, order: RetriedOrder, cause: string): Promise<Rental> {
  const caller = { report: run.log.at(order.urn), signal: run.signal };
  const finding = await traceOrder(run.connection, order, await followHoldings(run), caller);
  if (finding.outcome === "found") {
    caller.report.warn(`${cause} The request did rent ${finding.rental.id}, as its worker's name shows.`);
    return finding.rental;
  }
  // Even with no sign of a rental, the claim is kept: the list may lag by more than we assume.
  run.journal.unanswered(order);
  const found = finding.outcome === "in doubt" ? describeDoubt(finding) : "No rental of ours is listed yet.";
  const problem = `${cause} The request wasn't sent again, because it may have worked. ${found}`;
  const advice =
    "The stack's state keeps the request, and the next `pulumi up` or `pulumi destroy` settles it.";
  throw new StillUnanswered({ problem, billing: "unknown", advice }, order);
}

/** The CLI was killed during the POST, so this id can never reach the state. */
async function stopUnrecorded(run: Settler, rental: Rental, urn: string): Promise<RentalError> {
  const lastChance = run.clock.now() + 2 * SECOND;
  const occasion = (): Occasion => ({ kind: "unrecorded", justReceived: run.clock.now() < lastChance });
  const request = { ...rental, seenBy: run.connection.identity, drainSeconds: 0, urn };
  const billing =
    (await optional(stopIfAllowed(run, request, occasion)))?.action === "stop" ? "no" : "unknown";
  return new RentalError({ problem: engineGone().message, rentalId: rental.id, billing });
}
