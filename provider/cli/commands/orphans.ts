import { pounds, total } from "../../base/money";
import { describePrice } from "../../core/rental/status";
import { EXIT } from "../exit-codes";
import { connect } from "../organisation/connect";
import { type LiveRental, LOST_ADVICE, orphanAdvice, survey } from "../stacks/live";
import { readStacks, type StackOptions } from "../stacks/read";
import { note, printJson, printTable } from "../terminal/output";

export interface OrphansOptions extends StackOptions {
  json?: boolean;
}

export async function orphans(options: OrphansOptions): Promise<number> {
  const { live } = await survey(connect(), () => readStacks(options));
  const found = live.filter(({ ownership }) => ownership === "orphan" || ownership === "lost");
  const beingCreated = live.filter(({ ownership }) => ownership === "being created");
  const pricePerHourGbp = total(found.map(({ rental }) => rental.pricePerHourGbp));

  if (options.json) {
    printJson({ orphans: found.map(toJson), beingCreated: beingCreated.map(toJson), pricePerHourGbp });
  } else if (found.length === 0) {
    console.log(`No orphans. Live rentals: ${live.length}, all in the given stacks.`);
  } else {
    printTable(
      ["RENTAL", "STATUS", "GPU", "TIER", "MODELS", "CREATED", "WORKER", "LIKELY OWNER", "AN HOUR"],
      found.map(({ rental, workerName, owner, likelyOwner }) => [
        rental.id,
        rental.status,
        rental.gpuModelId,
        rental.requestedTierId,
        rental.models?.join(" ") || null,
        rental.createdAt,
        workerName,
        owner?.stack ?? likelyOwner,
        typeof rental.pricePerHourGbp === "number" ? pounds(rental.pricePerHourGbp) : null,
      ]),
    );
    console.log(`\nIn none of the given stacks: ${found.length}, costing ${describePrice(pricePerHourGbp)}.`);
    if (found.some(({ ownership }) => ownership === "orphan"))
      console.log(`Find out whose an orphan is before anyone stops it.\n${orphanAdvice(options.all)}`);
  }
  for (const { rental, ownership, owner } of options.json ? [] : live) {
    const by = `${owner?.stack}, for "${owner?.resource}"`;
    if (ownership === "lost") note(`Rental ${rental.id} was lost by a run of ${by}. ${LOST_ADVICE}`);
    if (ownership === "being created")
      note(`Rental ${rental.id} is being created by ${by}. If that run was killed, ${LOST_ADVICE}`);
  }
  return found.length > 0 ? EXIT.finding : EXIT.ok;
}

function toJson({ rental, workerName, owner, likelyOwner }: LiveRental): object {
  return { ...rental, workerName: workerName ?? null, likelyOwner: owner?.stack ?? likelyOwner ?? null };
}
