import { randomBytes } from "node:crypto";
import { z } from "zod";
import type { Client } from "../api/client";
import { total } from "../base/money";
import type { Properties } from "../component/values";
import { HISTORY_PAGE_SIZE } from "../engine/backend";
import type { Update } from "../engine/deployment";
import { identity } from "./outputs";

// The claim travels among a rental's checked inputs. The engine saves those as a pending operation before it
// calls `create`, so the claim outlives a process that is killed during the POST.

const claimInput = z.object({
  id: z.string(),
  seenBy: identity,
  /** When it was made, by the clock of the machine that made it, and by Pendra's. */
  at: z.number(),
  pendraTime: z.number().optional(),
  /** The stack's newest finished update at the time, or empty if it had none. Without it, as in state format 2, `at` must do. */
  after: z.string().optional(),
});
export type Claim = z.infer<typeof claimInput>;

export const claimOf = (inputs: Properties): Claim | undefined => claimInput.safeParse(inputs.__claim).data;

export function freshClaim(client: Client, history: Update[] | undefined): Claim {
  return {
    id: randomBytes(4).toString("hex"),
    seenBy: client.identity,
    at: Math.floor(client.clock.now()),
    pendraTime: Math.floor(client.serverNow()),
    ...(history && { after: newestFinished(history) }),
  };
}

export function newestFinished(history: Update[]): string {
  const newest = history.find(({ result }) => result !== "in-progress" && result !== "not-started");
  return newest ? nameOf(newest) : "";
}

/** A file backend numbers no update. */
const nameOf = ({ version, kind, startTime, endTime }: Update): string =>
  [version, kind, startTime, endTime].join(" ");

/**
 * Whether an `up` since the claim may have taken its rental back, after which the rental may have left the state on
 * purpose. It goes by the order of the history, since each machine that wrote to that has its own clock.
 */
export function isSpentBy(history: Update[], { after, at }: Pick<Claim, "after" | "at">): boolean {
  if (after === undefined)
    return history.some((update) => Date.parse(update.startTime) > at && couldHaveSettled(update));
  const index = history.findIndex((update) => nameOf(update) === after);
  if (index >= 0) return history.slice(0, index).some(couldHaveSettled);
  return after !== "" || history.length >= HISTORY_PAGE_SIZE || history.some(couldHaveSettled);
}

/** The stack and a GPU's two entries. The history doesn't count default providers. */
const FEWEST_RESOURCES_WITH_A_GPU = 3;
const TARGETING_FLAGS = ["target", "target-replace", "exclude"];

function couldHaveSettled({ kind, result, resourceChanges: changes, environment }: Update): boolean {
  return (
    kind === "update" &&
    result === "succeeded" &&
    // Pulumi Cloud lists an import as an update.
    !changes?.import &&
    !TARGETING_FLAGS.some((flag) => environment?.[`pulumi.flag.${flag}`]) &&
    // An `up` with no GPU in it never started the provider.
    !(changes && total(Object.values(changes)) < FEWEST_RESOURCES_WITH_A_GPU)
  );
}
