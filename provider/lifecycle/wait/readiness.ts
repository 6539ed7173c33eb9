import { isDeepStrictEqual } from "node:util";
import type { Rental } from "../../api/schemas/compute";
import { PendraError } from "../../base/errors";
import { patternFor, rentalUrnOf } from "../../component/names";
import type { Connection } from "../../core/connection";
import { peekPlacement } from "../../core/limits/audit";
import { RentalError } from "../../core/rental/failures";
import { locate, locateInList } from "../../core/rental/locate";
import { isStopped } from "../../core/rental/status";
import { conditionOf } from "../../core/serving/condition";
import { workerOf } from "../../core/serving/health";
import type { Ready } from "../../core/serving/wait";
import { isDropped } from "../../rules/drift";
import { expiresAt } from "../../rules/expiry";
import { entryOf, hasProgram } from "../../rules/view";
import { FORMAT, readinessOutputs, type ReadinessState, readReadinessState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CurrentRental, Journal } from "../journal";
import type {
  ChangeRequest,
  CheckRequest,
  CheckResult,
  CreateRequest,
  DiffResult,
  EntryRequest,
  EntryResult,
} from "../requests";
import type { Run } from "../run";

// The entry that waits for a rental to serve, and holds the outputs. Its one real input is `rentalId`.

type Needs = Pick<Run, "connection" | "journal" | "log" | "state" | "views" | "waits">;

export async function check(
  run: Needs,
  { urn, olds, news, declaration }: CheckRequest,
): Promise<CheckResult> {
  const { journal, views, log } = run;
  const rentalUrn = rentalUrnOf(urn);
  const { previous, current } = journal.pageOf(rentalUrn)?.gpu ?? {};
  // Under `--replace` or a taint, the very first check is that of a new entry.
  const isNew = Object.keys(olds).length === 0 && !journal.waitOf(rentalUrn);
  journal.waitChecked(rentalUrn, declaration);
  if (isNew && previous && previous.token === current?.token && entryOf(await views.read(), current)?.hasWait)
    log
      .at(urn)
      .warn(
        `This replaces only the wait, and keeps the GPU. For a new one, use --replace ${patternFor(rentalUrn)}.`,
      );
  return { inputs: { ...news, ...FORMAT }, failures: [] };
}

export async function create(run: Needs, { urn, inputs }: CreateRequest): Promise<EntryResult> {
  const gpu = rentalOf(run.journal, urn, inputs.rentalId);
  if (!gpu && run.journal.pageOf(rentalUrnOf(urn))?.gpu.phase === "unanswered")
    throw new RentalError({
      problem: "The request to rent this GPU got no answer.",
      billing: "unknown",
      advice: "The next `pulumi up` or `pulumi destroy` settles it.",
    });
  if (!gpu) {
    throw new PendraError(
      "This command leaves out the GPU's rental, whose settings the wait needs. " +
        `To target both entries, use --target ${patternFor(urn)}.`,
    );
  }
  // A GPU that is kept as stopped, or has just expired, is past waiting for.
  const isStoppedAlready = isKeptStopped(run.journal, gpu);
  const { rental, placement } = isStoppedAlready
    ? await describeStopped(run.connection, gpu)
    : await run.waits.join(gpu, urn);

  const { identity } = run.connection.client;
  const state: ReadinessState = {
    ...settingsOf(run.journal, urn, gpu),
    rentalUrn: gpu.rentalUrn,
    neverReady: isStoppedAlready || undefined,
    readyAt: isStoppedAlready ? undefined : new Date(run.connection.client.serverNow()).toISOString(),
    status: rental.status,
    workerId: rental.workerId ?? undefined,
    workerName: gpu.workerName ?? (await workerOf(run.connection, rental))?.workerName ?? undefined,
    placement,
    gpuModelId: rental.gpuModelId ?? undefined,
    gpuLabel: rental.label ?? undefined,
    tierId: rental.requestedTierId ?? gpu.tierId,
    tierLabel: rental.tierLabel ?? undefined,
    models: rental.models ?? gpu.models,
    pricePerHourGbp: rental.pricePerHourGbp ?? undefined,
    createdAt: rental.createdAt ?? undefined,
    startedAt: rental.startedAt ?? undefined,
    expiresAt: expiresAt(rental.startedAt, gpu),
    inferenceUrl: identity.baseUrl,
    seenBy: identity,
  };
  return { id: gpu.id, outputs: readinessOutputs(state, gpu.id) };
}

/** Another rental is another wait. Otherwise it changes in place, to follow the rental's settings and status. */
export function diff({ journal }: Pick<Needs, "journal">, request: ChangeRequest): DiffResult {
  if (request.inputs.rentalId !== request.id) return { changes: true, replaces: ["rentalId"] };
  const state = readReadinessState(request.outputs);
  const [before, after] = [state, updated(journal, request, state)].map((each) =>
    readinessOutputs(each, request.id),
  );
  return { changes: !isDeepStrictEqual(before, after), replaces: [] };
}

export function update({ journal }: Pick<Needs, "journal">, request: ChangeRequest): EntryResult {
  const state = updated(journal, request, readReadinessState(request.outputs));
  return { id: request.id, outputs: readinessOutputs(state, request.id) };
}

export async function read(
  { connection }: Pick<Needs, "connection">,
  { id, outputs }: EntryRequest,
): Promise<EntryResult | undefined> {
  const state = readReadinessState(outputs);
  const rental = await locateInList(connection, { ...state, id });
  if (isDropped(rental, state.whenStopped)) return undefined;
  return {
    id,
    outputs: readinessOutputs(
      {
        ...state,
        status: await statusOf(connection, rental),
        workerId: rental?.workerId ?? state.workerId,
        workerName:
          state.workerName ?? (rental && (await workerOf(connection, rental)))?.workerName ?? undefined,
        pricePerHourGbp: rental?.pricePerHourGbp ?? state.pricePerHourGbp,
        placement: state.placement ?? (await peekPlacement(connection, id)),
        seenBy: connection.client.identity,
      },
      id,
    ),
  };
}

/**
 * Stops nothing: if it did, a `--replace` of this entry would kill the live GPU. A provider isn't told whether
 * the rental's delete will follow, so the first wait that is removed says what happens if it doesn't.
 */
export function remove(
  { state, journal, log }: Pick<Needs, "state" | "journal" | "log">,
  { urn, outputs }: EntryRequest,
): void {
  const { rentalUrn, status } = readReadinessState(outputs);
  // A destroy deletes every wait before any rental, and those deletes need the state.
  state.prefetch(urn ?? rentalUrn);
  if (hasProgram(journal.facts()) || status === "stopped" || !log.isFirst("wait removed")) return;
  log
    .at(urn ?? "")
    .info(
      `The GPU bills on until its rental is deleted too. With --target, name both: ${patternFor(rentalUrn)}.`,
    );
}

async function describeStopped(connection: Connection, gpu: CurrentRental): Promise<Ready> {
  const [rental, placement] = await Promise.all([locate(connection, gpu), peekPlacement(connection, gpu.id)]);
  return { rental: { ...rental, id: gpu.id, status: "stopped" }, placement };
}

function rentalOf(journal: Journal, urn: string, id: unknown): CurrentRental | undefined {
  const gpu = journal.pageOf(rentalUrnOf(urn))?.rental;
  return gpu?.id === id ? gpu : journal.rentalWithId(id);
}

function isKeptStopped(journal: Journal, { rentalUrn }: CurrentRental): boolean {
  const phase = journal.pageOf(rentalUrn)?.gpu.phase;
  return phase === "stopped" || phase === "expiring";
}

/** `read` must agree with the rental's entry on `whenStopped`, or a refresh would drop only one of the two. */
function settingsOf(
  journal: Journal,
  urn: string,
  gpu: CurrentRental,
): Pick<ReadinessState, "whenStopped" | "secrets"> {
  return {
    whenStopped: gpu.whenStopped,
    secrets: secretNames(journal.waitOf(rentalUrnOf(urn)) ?? {}, gpu.secrets),
  };
}

function updated(journal: Journal, { urn, id }: ChangeRequest, state: ReadinessState): ReadinessState {
  // A refresh has declared nothing, and has just read the status itself.
  const gpu = rentalOf(journal, urn, id);
  if (!gpu) return state;
  return {
    ...state,
    expiresAt: expiresAt(state.startedAt, gpu),
    ...settingsOf(journal, urn, gpu),
    status: isKeptStopped(journal, gpu) ? "stopped" : (gpu.status ?? state.status),
  };
}

async function statusOf(connection: Connection, rental: Rental | undefined): Promise<string> {
  if (!rental || isStopped(rental)) return "stopped";
  return conditionOf(rental, await workerOf(connection, rental)) === "offline" ? "offline" : rental.status;
}
