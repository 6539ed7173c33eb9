import pLimit from "p-limit";
import { REQUESTS_AT_ONCE } from "../../api/client";
import { note } from "./output";

const EVERY_MS = 2000;

/** After a failure, no more work is begun. `activity` is what to show if the whole takes long. */
export async function mapConcurrently<T, Result>(
  items: T[],
  work: (item: T) => Promise<Result>,
  activity: string = "Asking Pendra",
  atOnce: number = REQUESTS_AT_ONCE,
): Promise<Result[]> {
  const limit = pLimit(atOnce);
  let [done, shownAt] = [0, performance.now()];
  const countOne = (): void => {
    done++;
    if (performance.now() - shownAt < EVERY_MS) return;
    shownAt = performance.now();
    note(`${activity}: ${done} of ${items.length}`);
  };
  try {
    return await Promise.all(items.map((item) => limit(work, item).finally(countOne)));
  } finally {
    limit.clearQueue();
  }
}
