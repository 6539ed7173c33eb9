import type { Rental } from "../../api/schemas/compute";
import { mapFields } from "../../base/collections";
import { describeTotal, pounds, total } from "../../base/money";
import { type CommandResult, connect } from "../command";
import { type LiveRental, LOST_ADVICE, orphanAdvice, survey } from "../stacks/live";
import { readStacks, type StackOptions, whyUnreadable } from "../stacks/read";
import { linesOf } from "../terminal/output";
import { type Columns, sections, table } from "../terminal/table";

export async function run(options: StackOptions): Promise<CommandResult> {
  const { live, stacks, failures } = await survey(connect(), () => readStacks(options));
  const caveats = [...failures, ...whyUnreadable(stacks)];
  const those = (...kinds: string[]): LiveRental[] =>
    live.filter(({ ownership }) => kinds.includes(ownership));
  const [orphans, inDoubt, beingCreated] = [
    those("orphan", "lost"),
    those("unknown"),
    those("being created"),
  ];
  const prices = orphans.map(({ rental }) => rental.pricePerHourGbp ?? null);
  const [pricePerHourGbp, isLowerBound] = [total(prices), prices.includes(null)];
  const rows = [...orphans, ...inDoubt];
  const about = ({ rental, owner }: LiveRental, what: string): string =>
    `Rental ${rental.id} ${what} ${owner?.stack}, for "${owner?.resource}".`;
  const lines = linesOf([
    orphans.length > 0 &&
      `In none of the given stacks: ${orphans.length}, costing ${describeTotal(prices)} an hour.`,
    inDoubt.length > 0 && `In doubt, since a stack that can't be read may hold them: ${inDoubt.length}.`,
    rows.length === 0 && `No orphans. Live rentals: ${live.length}, all in the given stacks.`,
    ...caveats,
    those("orphan").length > 0 && orphanAdvice(options.all),
    ...those("lost").map((gpu) => `${about(gpu, "was lost by a run of")} ${LOST_ADVICE}`),
    ...beingCreated.map(
      (gpu) => `${about(gpu, "is being created by")} If that run was killed, ${LOST_ADVICE}`,
    ),
  ]);
  const lists = mapFields({ orphans, inDoubt, beingCreated }, (gpus) => gpus.map(toRow));
  return {
    json: { ...lists, pricePerHourGbp, isLowerBound, caveats },
    text: () => sections(rows.length > 0 && table(rows.map(toRow), COLUMNS), lines),
    needsPerson: rows.length + caveats.length > 0,
  };
}

type Row = Rental & Record<"workerName" | "likelyOwner", string | null>;

function toRow({ rental, workerName, owner, likelyOwner }: LiveRental): Row {
  return { ...rental, workerName: workerName ?? null, likelyOwner: owner?.stack ?? likelyOwner ?? null };
}

const COLUMNS: Columns<Row> = {
  RENTAL: "id",
  STATUS: "status",
  GPU: "gpuModelId",
  TIER: "requestedTierId",
  MODELS: ({ models }) => models?.join(" ") || null,
  CREATED: "createdAt",
  WORKER: "workerName",
  "LIKELY OWNER": "likelyOwner",
  "AN HOUR": ({ pricePerHourGbp: price }) => (price == null ? null : pounds(price)),
};
