import { pounds, total } from "../../base/money";
import { printable } from "../../base/text";
import { describePrice } from "../../core/rental/status";
import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { type LiveRental, LOST_ADVICE, orphanAdvice, survey } from "../stacks/live";
import { readStacks, type StackOptions, whyUnreadable } from "../stacks/read";
import { type Cell, sections, table } from "../terminal/table";

export async function run(options: StackOptions): Promise<CommandResult> {
  const { live, stacks } = await survey(connect(), () => readStacks(options));
  const caveats = whyUnreadable(stacks);
  const those = (ownership: LiveRental["ownership"]): LiveRental[] =>
    live.filter((gpu) => gpu.ownership === ownership);
  // A stack that can't be read may hold any of them, and a script may stop what this calls an orphan.
  const outside = [...those("orphan"), ...those("lost")];
  const [found, inDoubt] = caveats.length > 0 ? [[], outside] : [outside, []];
  const prices = found.map(({ rental }) => rental.pricePerHourGbp);
  const isLowerBound = prices.some((price) => price == null);
  const by = ({ owner }: LiveRental): string => `${owner?.stack}, for "${owner?.resource}"`;

  const text = (): string =>
    sections(
      outside.length > 0 && table(outside, COLUMNS),
      [
        inDoubt.length > 0
          ? `In doubt, since a stack that can't be read may hold them: ${inDoubt.length}.`
          : found.length > 0
            ? `In none of the given stacks: ${found.length}, costing ${isLowerBound ? "at least " : ""}${describePrice(total(prices))}.`
            : `No orphans. Live rentals: ${live.length}, all in the given stacks.`,
        ...caveats,
        ...(found.some(({ ownership }) => ownership === "orphan") ? [orphanAdvice(options.all)] : []),
        ...those("lost").map(
          (gpu) => `Rental ${gpu.rental.id} was lost by a run of ${by(gpu)}. ${LOST_ADVICE}`,
        ),
        ...those("being created").map(
          (gpu) =>
            `Rental ${gpu.rental.id} is being created by ${by(gpu)}. If that run was killed, ${LOST_ADVICE}`,
        ),
      ].map(printable),
    );
  return {
    json: {
      orphans: found.map(toJson),
      inDoubt: inDoubt.map(toJson),
      beingCreated: those("being created").map(toJson),
      pricePerHourGbp: total(prices),
      isLowerBound,
      caveats,
    },
    text,
    needsPerson: outside.length + caveats.length > 0,
  };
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

function toJson({ rental, workerName, owner, likelyOwner }: LiveRental): object {
  return { ...rental, workerName: workerName ?? null, likelyOwner: owner?.stack ?? likelyOwner ?? null };
}
