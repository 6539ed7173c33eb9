import { isDeepStrictEqual } from "node:util";
import type { Rental } from "../../api/schemas/compute";
import { PendraError } from "../../base/errors";
import { parseUrn, rentalUrnOf } from "../../component/names";
import { peekPlacement } from "../../core/limits/audit";
import { RentalError } from "../../core/rental/failures";
import { locate, locateInList } from "../../core/rental/locate";
import { isStopped } from "../../core/rental/status";
import { expiresAt } from "../../actions/expiry";
import { assessHealth, workerOf } from "../../core/serving/health";
import type { Ready } from "../../core/serving/wait";
import { isDropped } from "../../rules/drift";
import { FORMAT, readinessOutputs, type ReadinessState, readReadinessState } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type {
  ChangeRequest,
  CheckRequest,
  CheckResult,
  CreateRequest,
  DiffResult,
  EntryRequest,
  EntryResult,
} from "../requests";
import type { CurrentRental, Run } from "../run";

// The entry that waits for a rental to serve, and holds the outputs. Its one real input is `rentalId`.

export function check(run: Run, { urn, news }: CheckRequest): CheckResult {
  if (run.entries.get(rentalUrnOf(urn))) run.entries.record(rentalUrnOf(urn), { waitIsDeclared: true });
  return { inputs: { ...news, ...FORMAT }, failures: [] };
}

export async function create(run: Run, { urn, inputs }: CreateRequest): Promise<EntryResult> {
  const gpu = rentalOf(run, urn, inputs.rentalId);
  if (!gpu && run.unanswered.has(rentalUrnOf(urn)))
    throw new RentalError({
      problem: "The request to rent this GPU got no answer.",
      billing: "unknown",
      advice: "The next `pulumi up` or `pulumi destroy` settles it.",
    });
  if (!gpu) {
    throw new PendraError(
      "This command leaves out the GPU's rental, whose settings the wait needs. " +
        `To target both entries, use --target '**::${parseUrn(urn).name}'.`,
    );
  }
  // A GPU that is kept as stopped, or has just expired, is past waiting for.
  const isStoppedAlready = gpu.drift?.status === "stopped";
  const { rental, placement } = isStoppedAlready
    ? await describeStopped(run, gpu)
    : await run.waits.join(gpu, urn);

  const { identity } = run.connection.client;
  const state: ReadinessState = {
    ...settingsOf(run, urn, gpu),
    rentalUrn: gpu.rentalUrn,
    neverReady: isStoppedAlready || undefined,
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
export function diff(run: Run, request: ChangeRequest): DiffResult {
  if (request.inputs.rentalId !== request.id) return { changes: true, replaces: ["rentalId"] };
  const state = readReadinessState(request.outputs);
  const [before, after] = [state, updated(run, request, state)].map((each) =>
    readinessOutputs(each, request.id),
  );
  return { changes: !isDeepStrictEqual(before, after), replaces: [] };
}

export function update(run: Run, request: ChangeRequest): EntryResult {
  const state = updated(run, request, readReadinessState(request.outputs));
  return { id: request.id, outputs: readinessOutputs(state, request.id) };
}

export async function read(run: Run, { id, outputs }: EntryRequest): Promise<EntryResult | undefined> {
  const { connection } = run;
  const state = readReadinessState(outputs);
  const rental = await locateInList(connection, { ...state, id });
  if (isDropped(rental, state.whenStopped)) return undefined;
  return {
    id,
    outputs: readinessOutputs(
      {
        ...state,
        status: await statusOf(run, rental),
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
export function remove(run: Run, { urn, outputs }: EntryRequest): void {
  const state = readReadinessState(outputs);
  // A destroy deletes every wait before any rental, and those deletes need the state.
  run.stack.prefetch(urn ?? state.rentalUrn);
  if (run.entries.all().length > 0 || state.status === "stopped" || !run.isFirst("wait removed")) return;
  run
    .reporter(urn ?? "")
    .info(
      "The waits are deleted first, and the GPUs stop when their rentals are. " +
        "If you use --target, name both entries: '**::<name>'.",
    );
}

async function describeStopped({ connection }: Run, gpu: CurrentRental): Promise<Ready> {
  const [rental, placement] = await Promise.all([locate(connection, gpu), peekPlacement(connection, gpu.id)]);
  return { rental: { ...rental, id: gpu.id, status: "stopped" }, placement };
}

function rentalOf(run: Run, urn: string, id: unknown): CurrentRental | undefined {
  const gpu = run.rentals.get(rentalUrnOf(urn));
  return gpu?.id === id ? gpu : [...run.rentals.values()].find((gpu) => gpu.id === id);
}

/** `read` must agree with the rental's entry on `whenStopped`, or a refresh would drop only one of the two. */
function settingsOf(
  run: Run,
  urn: string,
  gpu: CurrentRental,
): Pick<ReadinessState, "whenStopped" | "secrets"> {
  return { whenStopped: gpu.whenStopped, secrets: secretNames(run.declarations.get(urn) ?? {}, gpu.secrets) };
}

function updated(run: Run, { urn, id }: ChangeRequest, state: ReadinessState): ReadinessState {
  // A refresh has declared nothing, and has just read the status itself.
  const gpu = rentalOf(run, urn, id);
  if (!gpu) return state;
  return {
    ...state,
    expiresAt: expiresAt(state.startedAt, gpu),
    ...settingsOf(run, urn, gpu),
    status: gpu.drift?.status ?? state.status,
  };
}

async function statusOf({ connection }: Run, rental: Rental | undefined): Promise<string> {
  if (!rental || isStopped(rental)) return "stopped";
  if (rental.status !== "running") return rental.status;
  return (await assessHealth(connection, rental, [])).isOffline ? "offline" : "running";
}
