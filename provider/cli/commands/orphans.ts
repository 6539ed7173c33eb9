import { pounds, total } from "../../base/money";
import { printable } from "../../base/text";
import { describePrice } from "../../core/rental/status";
import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { type LiveRental, LOST_ADVICE, orphanAdvice, survey } from "../stacks/live";
import { readStacks, type StackOptions, whyUnreadable } from "../stacks/read";
import { type Cell, sections, table } from "../terminal/table";

export async function run(options: StackOptions): Promise<CommandResult> {
  const { live, stacks, failures } = await survey(connect(), () => readStacks(options));
  const caveats = [...failures, ...whyUnreadable(stacks)];
  const those = (...kinds: string[]): LiveRental[] =>
    live.filter(({ ownership }) => kinds.includes(ownership));
  const [found, inDoubt, beingCreated] = [those("orphan", "lost"), those("unknown"), those("being created")];
  const prices = found.map(({ rental }) => rental.pricePerHourGbp ?? null);
  const [pricePerHourGbp, isLowerBound] = [total(prices), prices.includes(null)];
  const by = ({ owner }: LiveRental): string => `${owner?.stack}, for "${owner?.resource}"`;
  const lines = [
    found.length > 0 &&
      `In none of the given stacks: ${found.length}, costing ${isLowerBound ? "at least " : ""}${describePrice(pricePerHourGbp)}.`,
    inDoubt.length > 0 && `In doubt, since a stack that can't be read may hold them: ${inDoubt.length}.`,
    found.length + inDoubt.length === 0 &&
      `No orphans. Live rentals: ${live.length}, all in the given stacks.`,
    ...caveats,
    those("orphan").length > 0 && orphanAdvice(options.all),
    ...those("lost").map((gpu) => `Rental ${gpu.rental.id} was lost by a run of ${by(gpu)}. ${LOST_ADVICE}`),
    ...beingCreated.map(
      (gpu) =>
        `Rental ${gpu.rental.id} is being created by ${by(gpu)}. If that run was killed, ${LOST_ADVICE}`,
    ),
  ];
  const rows = [...found, ...inDoubt];
  const lists = {
    orphans: found.map(toJson),
    inDoubt: inDoubt.map(toJson),
    beingCreated: beingCreated.map(toJson),
  };
  return {
    json: { ...lists, pricePerHourGbp, isLowerBound, caveats },
    text: () =>
      sections(
        rows.length > 0 && table(rows, COLUMNS),
        lines.map((line) => line && printable(line)),
      ),
    needsPerson: rows.length + caveats.length > 0,
  };
}

function toJson({ rental, workerName, owner, likelyOwner }: LiveRental): object {
  return { ...rental, workerName: workerName ?? null, likelyOwner: owner?.stack ?? likelyOwner ?? null };
}

const COLUMNS: Record<string, (gpu: LiveRental) => Cell> = {
  RENTAL: ({ rental }) => rental.id,
  STATUS: ({ rental }) => rental.status,
  GPU: ({ rental }) => rental.gpuModelId,
  TIER: ({ rental }) => rental.requestedTierId,
  MODELS: ({ rental }) => rental.models?.join(" ") || null,
  CREATED: ({ rental }) => rental.createdAt,
  WORKER: ({ workerName }) => workerName,
  "LIKELY OWNER": ({ owner, likelyOwner }) => owner?.stack ?? likelyOwner,
  "AN HOUR": ({ rental: { pricePerHourGbp: price } }) => (price == null ? null : pounds(price)),
};
