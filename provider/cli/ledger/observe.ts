import * as endpoints from "../../api/endpoints";
import type { Rental, Spend } from "../../api/schemas/compute";
import { parseTime } from "../../base/clock";
import { total } from "../../base/money";
import { listed } from "../../base/text";
import { monthToDate } from "../../core/bill";
import type { Connection } from "../../core/connection";
import type { RentalEntry } from "../../state/entries";
import { readIfKnown, readInventory } from "../organisation/inventory";
import { readWorkerNames } from "../organisation/worker-names";
import { type Owner, ownerOf, Owners } from "../stacks/owners";
import { holdersOf, type Stack } from "../stacks/read";
import { mapConcurrently } from "../terminal/concurrently";
import { note } from "../terminal/output";
import { type BillLine, FORMAT_VERSION, type Ledger, omitNullish, type RentalLine } from "./format";

export interface Observation {
  bill: BillLine;
  rentals: RentalLine[];
  periodStart: string | null;
}

/** What Pendra and the stacks show now, as a ledger's lines. Pendra isn't asked again for what `known` has. */
export async function observe(
  connection: Connection,
  readStacks: () => Promise<Stack[]>,
  known: Ledger,
): Promise<Observation> {
  const { rentals: listedRentals, spend } = await readInventory(connection);
  const now = connection.client.serverNow();
  const common = { formatVersion: FORMAT_VERSION, seenAt: new Date(now).toISOString() } as const;
  const month = monthOf(spend, now);
  const costs = costsOf(spend);
  const stacks = await readStacks();
  const holders = holdersOf(stacks);

  // The list may leave out a rental that has stopped since the ledger saw it.
  const open = [...known.rentals.values()].filter(
    ({ status }) => status !== "stopped" && status !== UNKNOWN_TO_PENDRA,
  );
  const ids = new Set([...listedRentals.keys(), ...holders.keys(), ...open.map(({ rentalId }) => rentalId)]);
  const found = await mapConcurrently(
    [...ids],
    async (id) => {
      const entry = holders.get(id)?.[0];
      const earlier = known.rentals.get(id);
      const hasRecord = earlier?.placement || earlier?.status === "stopped";
      const [rental = recorded(id, entry), placement = entry?.state.placement] = await Promise.all([
        listedRentals.get(id) ?? readIfKnown(connection, endpoints.rental(id)),
        hasRecord ? earlier.placement : readIfKnown(connection, endpoints.placement(id)),
      ]);
      return {
        rental,
        placement,
        entry,
        earlier,
        workerName: entry?.state.workerName ?? earlier?.workerName,
      };
    },
    "Reading audit records",
  );
  const names = await readWorkerNames(
    connection,
    found.filter(({ workerName }) => !workerName).map(({ rental }) => rental),
  );
  const owners = new Owners(
    stacks,
    [...known.rentals.values()].flatMap((line) => ownerIn(line) ?? []),
  );

  const rentals = found.map(({ rental, placement, entry, earlier, workerName: knownName }): RentalLine => {
    const workerName = knownName ?? names.get(rental.id);
    const byName = entry || earlier?.stack ? undefined : owners.shownBy(workerName);
    const owner = entry
      ? { ...ownerOf(entry.urn), ownerFrom: "state" }
      : byName && { ...byName, ownerFrom: "worker name" };
    const costGbp = costs.get(rental.id);
    return omitNullish({
      ...common,
      kind: "rental",
      rentalId: rental.id,
      ...owner,
      workerId: rental.workerId,
      workerName,
      status: rental.status,
      gpuModelId: rental.gpuModelId,
      tierId: rental.requestedTierId,
      createdAt: rental.createdAt,
      startedAt: rental.startedAt,
      stoppedAt: rental.stoppedAt,
      pricePerHourGbp: rental.pricePerHourGbp,
      placement,
      charges:
        costGbp === undefined
          ? {}
          : { [month]: omitNullish({ costGbp, stack: owner?.stack ?? earlier?.stack }) },
    });
  });
  return {
    bill: { ...common, kind: "bill", month, totalGbp: monthToDate(spend) },
    rentals,
    periodStart: spend.periodStart ?? null,
  };
}

const UNKNOWN_TO_PENDRA = "unknown to Pendra";
const DAY_MS = 86_400_000;

/** The bill names its own month. A day is added, since midnight in Britain can be the day before in UTC. */
function monthOf({ periodStart }: Spend, now: number): string {
  return new Date(parseTime(periodStart) + DAY_MS || now).toISOString().slice(0, 7);
}

function costsOf({ lines }: Spend): Map<string, number> {
  const costs = new Map<string, number>();
  const unpriced = [];
  for (const { rentalId, costGbp } of lines) {
    if (typeof costGbp === "number") costs.set(rentalId, total([costs.get(rentalId), costGbp]));
    else unpriced.push(rentalId);
  }
  if (unpriced.length > 0)
    note(`The bill's cost_gbp can't be read for ${listed(unpriced)}, so that cost is shown as unattributed.`);
  return costs;
}

function ownerIn({ stack, resource }: RentalLine): Owner | undefined {
  return stack && resource ? { stack, resource } : undefined;
}

/** What a stack recorded of a rental that Pendra no longer knows. */
function recorded(id: string, entry: RentalEntry | undefined): Rental {
  const { workerId, rentedGpuModelId, tierId, createdAt, startedAt } = entry?.state ?? {};
  return {
    id,
    status: UNKNOWN_TO_PENDRA,
    workerId,
    gpuModelId: rentedGpuModelId,
    requestedTierId: tierId,
    createdAt,
    startedAt,
  };
}
