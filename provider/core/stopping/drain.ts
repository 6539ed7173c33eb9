import { hasStatus, isTransient } from "../../api/errors";
import { abortable } from "../../base/abort";
import { SECOND } from "../../base/clock";
import { PendraError } from "../../base/errors";
import type { Reporter } from "../../base/reporter";
import type { Connection } from "../connection";

export const DEFAULT_DRAIN_SECONDS = 60;

const POLL_MS = 0.5 * SECOND;
const MOST_FAILURES = 3;

/** Waits for a worker's requests to finish. Only the signal makes it fail: a GPU that can't be drained must still be stopped. */
export async function drain(
  connection: Connection,
  workerId: string,
  limitMs: number,
  { report, signal }: { report: Reporter; signal?: AbortSignal },
): Promise<void> {
  const { clock } = connection;
  const giveUpAt = clock.now() + limitMs;
  for (let failures = 0; ;) {
    const requests = await connection.inflight.read(POLL_MS);
    if (requests instanceof PendraError) {
      if (!isTransient(requests) || ++failures >= MOST_FAILURES || clock.now() >= giveUpAt) {
        // A key with only the rental permission is a supported set-up, and no cause for a warning.
        if (!hasStatus(requests, 401, 403)) report.warn(`Stopping without a drain. ${requests.message}`);
        return;
      }
    } else {
      const count = requests.filter((request) => request.workerId === workerId).length;
      if (count === 0) return;
      if (clock.now() >= giveUpAt)
        return report.warn(`drainSeconds ran out, with requests still in flight: ${count}.`);
      report.progress(`draining: ${count} in flight`);
    }
    await abortable(clock.sleep(Math.min(POLL_MS, giveUpAt - clock.now())), signal);
  }
}
