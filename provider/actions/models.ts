import * as endpoints from "../api/endpoints";
import { LOG_PAGE_SIZE, pages } from "../api/paging";
import { mayBeLess, MINUTE, parseTime } from "../base/clock";
import { PendraError } from "../base/errors";
import { sameId } from "../base/ids";
import type { Connection } from "../core/connection";

const IN_USE_FOR_MS = 60 * MINUTE;
/** The log is the whole organisation's, and a preview shouldn't read all of a busy one's hour. */
const MOST_ROWS = 5 * LOG_PAGE_SIZE;

/** Whether a model has had a request in the last hour, as far as the key can see. */
export async function isInUse({ client, inflight }: Connection, model: string): Promise<boolean> {
  const running = await inflight.read();
  if (running instanceof PendraError) return false;
  if (running.some((request) => sameId(request.model, model))) return true;
  for await (const rows of pages(client, endpoints.usageLogs, LOG_PAGE_SIZE, MOST_ROWS)) {
    const recent = rows.filter(({ createdAt }) =>
      mayBeLess(client.serverNow() - parseTime(createdAt), IN_USE_FOR_MS),
    );
    if (recent.some((row) => sameId(row.model, model))) return true;
    if (recent.length < rows.length) break;
  }
  return false;
}
