import * as endpoints from "../../api/endpoints";
import type { Endpoint } from "../../api/endpoints";
import type { Rental, Spend } from "../../api/schemas/compute";
import { DAY, parseTime } from "../../base/clock";
import { distinct, omitNullish, pick } from "../../base/collections";
import { attempt, PendraError } from "../../base/errors";
import { total } from "../../base/money";
import { monthToDate } from "../../core/bill";
import type { Connection } from "../../core/connection";
import { readInventory, workerNames } from "../stacks/inventory";
import { ownerOf, Owners } from "../stacks/owners";
import { holdersOf, type Stack, whyUnreadable } from "../stacks/read";
import { mapConcurrently } from "../terminal/progress";
import { type BillLine, FORMAT_VERSION, type Ledger, type RentalLine, UNKNOWN_TO_PENDRA } from "./format";

/** Something that a report lacks, or that is wrong. One with no rental or worker is about all of it. */
export interface Caveat {
  rentalId?: string;
  workerId?: string | null;
  text: string;
}

export interface Observation {
  bill: BillLine;
  rentals: RentalLine[];
  periodStart: string | null;
  caveats: Caveat[];
}

/** What Pendra and the stacks show now, as a ledger's lines. Pendra isn't asked again for what `known` has. */
export async function observe(
  connection: Connection,
  readStacks: () => Promise<Stack[]>,
  known: Ledger,
): Promise<Observation> {
  const { rentals: listedRentals, spend, failures } = await readInventory(connection);
  const now = connection.serverNow();
  const common = { formatVersion: FORMAT_VERSION, seenAt: new Date(now).toISOString() } as const;
  const month = monthOf(spend, now);
  const stacks = await readStacks();
  const holders = holdersOf(stacks);
  const caveats: Caveat[] = [...failures, ...whyUnreadable(stacks)].map((text) => ({ text }));
  const costs = costsOf(spend, caveats);
  /** Null after a failure, which costs only this rental. */
  const read = async <T>(rentalId: string, endpoint: Endpoint<T>): Promise<T | undefined | null> => {
    const result = await attempt(connection.callIfKnown(endpoint));
    if (!(result instanceof PendraError)) return result;
    caveats.push({ rentalId, text: result.message });
    return null;
  };

  // The list may leave out a rental that has stopped since the ledger saw it. The last shows whose ledger it is.
  const earlierLines = [...known.rentals.values()];
  const isOver = ({ status }: RentalLine): boolean => status === "stopped" || status === UNKNOWN_TO_PENDRA;
  const open = earlierLines.filter((line) => !isOver(line) || line === earlierLines.at(-1));
  const ids = distinct([...listedRentals.keys(), ...holders.keys(), ...open.map(({ rentalId }) => rentalId)]);
  const owners = new Owners(stacks, earlierLines);
  const nameOf = workerNames(connection);
  const lineOf = async (id: string): Promise<RentalLine> => {
    const [entry, earlier] = [holders.get(id)?.[0], known.rentals.get(id)];
    const neverRan = earlier?.status === "stopped" && !earlier.startedAt;
    const [shown, placement] = await Promise.all([
      listedRentals.get(id) ?? read(id, endpoints.rental(id)),
      earlier?.placement ?? (neverRan ? undefined : read(id, endpoints.placement(id))),
    ]);
    // A stack has recorded something of a rental that Pendra doesn't show.
    const { tierId, rentedGpuModelId, ...stored } = entry?.state ?? {};
    const recorded = { ...pick(stored, "workerId", "createdAt", "startedAt"), gpuModelId: rentedGpuModelId };
    const rental: Rental = shown ?? {
      id,
      status: shown === null ? "" : UNKNOWN_TO_PENDRA,
      ...recorded,
      requestedTierId: tierId,
    };
    const workerName = entry?.state.workerName ?? earlier?.workerName ?? (await nameOf(rental));
    const byName = entry || earlier?.stack ? undefined : owners.shownBy(workerName);
    const owner = entry
      ? { ...ownerOf(entry.urn), ownerFrom: "state" }
      : byName && { ...byName, ownerFrom: "worker name" };
    const [costGbp, stack] = [costs.get(id), owner?.stack ?? earlier?.stack];
    return omitNullish({
      ...common,
      kind: "rental",
      rentalId: rental.id,
      ...owner,
      workerId: rental.workerId,
      workerName,
      status: rental.status || undefined,
      gpuModelId: rental.gpuModelId,
      tierId: rental.requestedTierId,
      ...pick(rental, "createdAt", "startedAt", "stoppedAt", "pricePerHourGbp"),
      placement: placement ?? entry?.state.placement,
      charges: costGbp === undefined ? {} : { [month]: omitNullish({ costGbp, stack }) },
    });
  };
  const rentals = await mapConcurrently(ids, lineOf, "Reading audit records");
  const checked = {
    checkedOn: common.seenAt.slice(0, 10),
    keyFingerprint: connection.identity.keyFingerprint,
  };
  const bill: BillLine = { ...common, kind: "bill", month, totalGbp: monthToDate(spend), ...checked };
  return { bill, rentals, periodStart: spend.periodStart ?? null, caveats };
}

/** The bill names its own month. A day is added, since midnight in Britain can be the day before in UTC. */
function monthOf({ periodStart }: Spend, now: number): string {
  return new Date(parseTime(periodStart) + DAY || now).toISOString().slice(0, 7);
}

function costsOf({ lines }: Spend, caveats: Caveat[]): Map<string, number> {
  const costs = new Map<string, number>();
  for (const { rentalId, costGbp } of lines) {
    const text = `The cost of rental ${rentalId} can't be read, so it is unattributed.`;
    if (costGbp == null) caveats.push({ rentalId, text });
    else costs.set(rentalId, total([costs.get(rentalId), costGbp]));
  }
  return costs;
}
