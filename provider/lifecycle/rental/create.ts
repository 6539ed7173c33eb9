import { randomUUID } from "node:crypto";
import { hasStatus } from "../../api/errors";
import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { attempt, PendraError } from "../../base/errors";
import { parseUrn } from "../../component/names";
import type { Properties } from "../../component/values";
import { type Failure, problemOf, RentalError } from "../../core/rental/failures";
import { findAdoptable } from "../../core/renting/adoption";
import { claimedName } from "../../core/renting/claim";
import { NoAnswerError, placeOrder } from "../../core/renting/order";
import { describeDoubt } from "../../core/renting/tracing";
import { rent } from "../../core/renting/rent";
import { workerOf } from "../../core/serving/health";
import { engineGone } from "../../engine/shutdown";
import { claimOf } from "../../state/claims";
import type { OpenOrder } from "../../state/entries";
import { type Inputs, knownInputs, storedInputs } from "../../state/inputs";
import { rentalOutputs, type RentalState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import {
  settleBeforeRolling,
  settleOtherOrders,
  settleOwnOrders,
  traceInRun,
} from "../stopping/lost-rentals";
import type { CreateRequest, EntryResult } from "../requests";
import type { Run } from "../run";
import { stopIfAllowed } from "../stopping/stop";

/** A failed create whose entry must still be saved. After any other error the engine forgets the claim. */
export class PartialCreateError extends RentalError {
  constructor(
    failure: Failure,
    readonly entry: EntryResult,
  ) {
    super(failure);
  }
}

const MOST_RETRIES = 10;

interface Wanted {
  urn: string;
  properties: Properties;
  inputs: Inputs;
  claim: string;
}

interface Obtained {
  rental: Rental;
  /** An adopted rental has no claim of ours. */
  claim?: string;
  /** This call's own POST made it. */
  isNew: boolean;
}

/** Rents, and returns the id at once: the engine records nothing until this returns. Readiness does the waiting. */
export async function create(run: Run, { urn, inputs: properties }: CreateRequest): Promise<EntryResult> {
  const claim = claimOf(properties)?.id;
  if (!claim)
    throw new RentalError({
      problem: "The inputs have no claim. A policy's remediation may have dropped it.",
    });
  const wanted = { urn, properties, inputs: knownInputs(properties), claim };
  const obtained = await attempt(obtain(run, wanted));
  // An unanswered POST may have made a GPU, so its place in a rollout stays taken.
  if (obtained instanceof PartialCreateError && run.declarations.get(urn)?.fleet?.maxSurge)
    run.stopRenting(`The rollout has halted. ${problemOf(obtained)}`);
  else if (obtained instanceof PendraError) await run.rollouts.follow(urn);
  if (obtained instanceof PartialCreateError && (run.unanswered.get(urn)?.retries ?? 0) >= MOST_RETRIES) {
    // A create that fails until the engine's own limit is saved with no id. So this one passes, and its wait fails.
    run.reporter(urn).warn(obtained.message);
    return obtained.entry;
  }
  if (obtained instanceof RentalError) throw obtained;
  if (obtained instanceof PendraError) throw new RentalError({ problem: obtained.message });

  // From here on a GPU exists, and nothing may throw.
  const { rental, isNew } = obtained;
  const state: RentalState = {
    ...newState(run, wanted),
    ...factsOf(rental),
    claim: obtained.claim,
    workerName: isNew
      ? workerName(wanted)
      : ((await workerOf(run.connection, rental))?.workerName ?? undefined),
  };
  const gpu = { ...state, id: rental.id };
  const { id, token, adopted, seenBy } = gpu;
  run.rentals.set(urn, gpu);
  run.entries.record(urn, {
    created: { id, token, adopted, seenBy },
    planned: undefined,
    stoppedUnder: undefined,
  });
  if (!adopted) run.waits.start(gpu, isNew ? rental : undefined);
  void run.rollouts.follow(urn, gpu);
  return { id, outputs: rentalOutputs(state, properties) };
}

async function obtain(run: Run, wanted: Wanted): Promise<Obtained> {
  const { urn, inputs, claim } = wanted;
  // An `onError` hook makes the engine call again with the same claim, which must never rent a second GPU.
  const sent = run.unanswered.get(urn);
  if (sent?.claim === claim) {
    // Each retry looks for another rent interval.
    const extended = { ...sent, latest: run.clock.now() + SECOND, retries: (sent.retries ?? 0) + 1 };
    run.unanswered.set(urn, extended);
    return resolveUnanswered(run, wanted, extended, "An earlier attempt got no answer.");
  }

  if (run.declarations.get(urn)?.isLast) await settleOtherOrders(run, run.reporter(urn));
  const taken = await settleOwnOrders(run, urn, inputs.adoptId ? undefined : inputs);
  if (taken) return { ...taken, isNew: false };
  if (inputs.adoptId)
    return { rental: await findAdoptable(run.connection, inputs.adoptId, inputs), isNew: false };

  if (run.declarations.get(urn)?.fleet?.maxSurge) await settleBeforeRolling(run, urn);
  await run.rollouts.makeRoom(urn);
  return run.queue.inTurn(run.reporter(urn), async () => {
    const result = await attempt(order(run, wanted));
    if (result instanceof NoAnswerError) {
      const { tierId, models } = inputs;
      const unanswered = {
        ...result.post,
        urn,
        claim,
        seenBy: run.connection.client.identity,
        tierId,
        models,
        gpuModelId: [result.post.gpuModelId],
      };
      run.unanswered.set(urn, unanswered);
      return resolveUnanswered(run, wanted, unanswered, result.message);
    }
    if (hasStatus(result, 401, 402, 403)) run.stopRenting(`Another rental failed. ${result.message}`);
    if (result instanceof PendraError) throw result;
    if (!(await run.engine.isAlive())) throw await stopUnrecorded(run, urn, result);
    return { rental: result, claim, isNew: true };
  });
}

function order(run: Run, wanted: Wanted): Promise<Rental> {
  const { connection, queue } = run;
  const report = run.reporter(wanted.urn);
  const beforeSending = async (): Promise<void> => {
    if (!(await run.engine.isAlive())) throw engineGone();
    queue.signal.throwIfAborted();
  };
  const sender = { client: connection.client, queue, report, beforeSending };
  return rent(connection, wanted.inputs, {
    place: (offer) => placeOrder({ ...offer, name: workerName(wanted) }, sender),
    report,
    signal: queue.signal,
  });
}

async function resolveUnanswered(
  run: Run,
  wanted: Wanted,
  sent: OpenOrder,
  cause: string,
): Promise<Obtained> {
  const report = run.reporter(wanted.urn);
  const finding = await traceInRun(run, sent, report);
  if (finding.outcome === "found") {
    report.warn(`${cause} The request did rent ${finding.rental.id}, as its worker's name shows.`);
    return { rental: finding.rental, claim: sent.claim, isNew: true };
  }

  // Even with no sign of a rental, the claim is kept: the list may lag by more than we assume.
  const { problem, advice } =
    finding.outcome === "in doubt"
      ? describeDoubt(finding)
      : { problem: "No rental of ours is listed yet.", advice: "" };
  const { earliest, latest, gpuModelId, claim } = sent;
  const state = {
    ...newState(run, wanted),
    claim,
    rentedGpuModelId: gpuModelId?.[0],
    unanswered: { earliest, latest },
  };
  throw new PartialCreateError(
    {
      problem: `${cause} The request wasn't sent again, because it may have worked. ${problem}`,
      billing: "unknown",
      advice:
        `The stack's state keeps the request, and the next \`pulumi up\` or \`pulumi destroy\` settles it. ${advice}`.trim(),
    },
    { id: `unanswered-${claim}`, outputs: rentalOutputs(state, wanted.properties) },
  );
}

/** The CLI was killed during the POST, so this id can never reach the state. */
async function stopUnrecorded(run: Run, urn: string, rental: Rental): Promise<RentalError> {
  const lastChance = run.clock.now() + 2 * SECOND;
  const outcome = await attempt(
    stopIfAllowed(run, {
      ...rental,
      seenBy: run.connection.client.identity,
      report: run.reporter(urn),
      occasion: () => Promise.resolve({ occasion: "unrecorded", justReceived: run.clock.now() < lastChance }),
    }),
  );
  const billing = outcome instanceof PendraError || outcome.action !== "stop" ? "unknown" : "no";
  return new RentalError({ problem: engineGone().message, rentalId: rental.id, billing });
}

function workerName({ urn, inputs, claim }: Wanted): string {
  const { stack, project, name } = parseUrn(urn);
  return claimedName(inputs.name ?? `${project}-${stack}-${name}`, claim);
}

function newState(run: Run, { urn, inputs }: Wanted): RentalState {
  return {
    ...storedInputs(inputs),
    rentalUrn: urn,
    stack: run.stack.name,
    seenBy: run.connection.client.identity,
    secrets: secretNames(run.declarations.get(urn) ?? {}),
    token: randomUUID(),
    adopted: inputs.adoptId !== undefined,
  };
}

/** What the state records of the rental itself. */
export function factsOf(rental: Rental): Partial<RentalState> {
  return {
    rentedGpuModelId: rental.gpuModelId ?? undefined,
    workerId: rental.workerId ?? undefined,
    pricePerHourGbp: rental.pricePerHourGbp ?? undefined,
    createdAt: rental.createdAt ?? undefined,
  };
}
