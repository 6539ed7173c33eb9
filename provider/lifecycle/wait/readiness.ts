import { isDeepStrictEqual } from "node:util";
import type { Rental } from "../../api/schemas/compute";
import { MINUTE } from "../../base/clock";
import { pick } from "../../base/collections";
import { PendraError } from "../../base/errors";
import { patternFor, rentalUrnOf } from "../../component/names";
import type { Connection } from "../../core/connection";
import { peekPlacement } from "../../core/limits/audit";
import { RentalError } from "../../core/rental/failures";
import { locate, locateInList } from "../../core/rental/locate";
import { isStopped } from "../../core/rental/status";
import { conditionOf, workerIn } from "../../core/serving/condition";
import { listedNameOf } from "../../core/serving/health";
import type { Ready } from "../../core/serving/wait";
import { isDropped } from "../../rules/drift";
import { expiresAt } from "../../rules/expiry";
import { entryOf, hasProgram } from "../../rules/view";
import { factsOf, FORMAT, type ReadinessState, readReadinessState, waitEntry } from "../../state/outputs";
import { secretNames } from "../../state/secrets";
import type { CurrentRental, Journal } from "../journal";
import type { ChangeRequest, Entry, Handlers } from "../requests";
import { joinWait, type Waiter } from "./waits";

/** The entry that waits for a rental to serve, and holds the outputs. Its one real input is `rentalId`. */
export const readiness: Handlers<Waiter> = {
  async check({ journal, views, log }, { urn, olds, news, declaration }) {
    const rentalUrn = rentalUrnOf(urn);
    const { previous, current } = journal.pageOf(rentalUrn)?.gpu ?? {};
    // Under `--replace` or a taint, the very first check is that of a new entry.
    const isNew = Object.keys(olds).length === 0 && !journal.waitOf(rentalUrn);
    journal.waitChecked(rentalUrn, declaration);
    if (
      isNew &&
      previous &&
      previous.token === current?.token &&
      entryOf(await views.read(), current)?.hasWait
    )
      log.warn(
        urn,
        `This replaces only the wait, and keeps the GPU. For a new one, use --replace ${patternFor(urn)}.`,
      );
    return { inputs: { ...news, ...FORMAT }, failures: [] };
  },

  async create(run, { urn, inputs }) {
    const { connection, journal } = run;
    const gpu = rentalOf(journal, urn, inputs.rentalId);
    if (!gpu) throw whyNoRental(journal, urn);
    // A GPU that is kept as stopped, or has just expired, is past waiting for.
    const isOver = isKeptStopped(journal, gpu);
    const { rental, placement } = await (isOver ? describeStopped(connection, gpu) : joinWait(run, gpu, urn));
    const state = {
      ...factsOf(rental),
      ...pick(rental, "status", "gpuModelId", "tierLabel", "startedAt"),
      ...settingsOf(journal, urn, gpu, rental.startedAt),
      ...(isOver ? { neverReady: true } : { readyAt: new Date(connection.serverNow()).toISOString() }),
      rentalUrn: gpu.rentalUrn,
      workerName: gpu.workerName ?? (await listedNameOf(connection, rental)),
      placement,
      gpuLabel: rental.label,
      tierId: rental.requestedTierId ?? gpu.tierId,
      models: rental.models ?? gpu.models,
      inferenceUrl: connection.settings.baseUrl,
      seenBy: connection.identity,
    };
    return waitEntry(gpu.id, state as ReadinessState);
  },

  /** Another rental is another wait. Otherwise it changes in place, to follow the rental's settings and status. */
  async diff({ journal }, request) {
    if (request.inputs.rentalId !== request.id) return { changes: true, replaces: ["rentalId"] };
    const before = waitEntry(request.id, readReadinessState(request.outputs));
    return { changes: !isDeepStrictEqual(before, updated(journal, request)), replaces: [] };
  },

  update: async ({ journal }, request) => updated(journal, request),

  async read({ connection }, { id, outputs }) {
    const state = readReadinessState(outputs);
    const rental = await locateInList(connection, { ...state, id });
    if (isDropped(rental, state.whenStopped)) return undefined;
    return waitEntry(id, {
      ...state,
      ...factsOf(rental, state),
      status: await statusOf(connection, rental),
      workerName: state.workerName ?? (rental && (await listedNameOf(connection, rental))),
      placement: state.placement ?? (await peekPlacement(connection, id)),
      seenBy: connection.identity,
    });
  },

  /**
   * Stops nothing: if it did, a `--replace` of this entry would kill the live GPU. A provider isn't told whether
   * the rental's delete will follow, so the first wait that is removed says what happens if it doesn't.
   */
  async delete({ state, journal, log }, { urn, outputs }) {
    const { rentalUrn, status } = readReadinessState(outputs);
    // A destroy deletes every wait before any rental, and those deletes need the state.
    state.prefetch(urn ?? rentalUrn);
    if (hasProgram(journal.facts()) || status === "stopped" || !log.isFirst("wait removed")) return;
    const advice = `so name both entries: ${patternFor(rentalUrn)}`;
    log.info(urn ?? "", `The rental is deleted next. If --target left it out, the GPU bills on, ${advice}.`);
  },
};

function whyNoRental(journal: Journal, urn: string): PendraError {
  if (journal.pageOf(rentalUrnOf(urn))?.gpu.phase === "unanswered") {
    const advice = "The next `pulumi up` or `pulumi destroy` settles it.";
    return new RentalError({
      problem: "The request to rent this GPU got no answer.",
      billing: "unknown",
      advice,
    });
  }
  const advice = `To target both entries, use --target ${patternFor(urn)}.`;
  return new PendraError(
    `This command leaves out the GPU's rental, whose settings the wait needs. ${advice}`,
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
  return ["stopped", "expiring"].includes(journal.pageOf(rentalUrn)?.gpu.phase ?? "");
}

/** `read` must agree with the rental's entry on `whenStopped`, or a refresh would drop only one of the two. */
function settingsOf(
  journal: Journal,
  urn: string,
  gpu: CurrentRental,
  startedAt?: string | null,
): Partial<ReadinessState> {
  const secrets = secretNames(journal.waitOf(rentalUrnOf(urn)) ?? {}, gpu.secrets);
  return { whenStopped: gpu.whenStopped, expiresAt: expiresAt(startedAt, gpu), secrets };
}

function updated(journal: Journal, { urn, id, outputs }: ChangeRequest): Entry {
  const state = readReadinessState(outputs);
  const gpu = rentalOf(journal, urn, id);
  // A refresh has declared nothing, and has just read the status itself.
  if (!gpu) return waitEntry(id, state);
  const status = isKeptStopped(journal, gpu) ? "stopped" : (gpu.status ?? state.status);
  return waitEntry(id, { ...state, ...settingsOf(journal, urn, gpu, state.startedAt), status });
}

async function statusOf({ workers }: Connection, rental: Rental | undefined): Promise<string> {
  if (!rental || isStopped(rental)) return "stopped";
  return conditionOf(rental, workerIn(await workers.read(MINUTE), rental)) === "offline"
    ? "offline"
    : rental.status;
}
