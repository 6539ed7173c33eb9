import * as endpoints from "../../api/endpoints";
import type { Placement } from "../../api/schemas/compute";
import { backoffMs, MINUTE, SECOND } from "../../base/clock";
import { optional } from "../../base/errors";
import type { Connection } from "../connection";

const APPEARS_WITHIN_MS = MINUTE;

/** The audit record, or undefined if it can't be had just now. It is 404 until the rental has been placed. */
export async function peekPlacement(
  { client, onPlacement }: Connection,
  id: string,
): Promise<Placement | undefined> {
  const placement = await optional(client.callOnce(endpoints.placement(id), 5 * SECOND));
  if (placement) onPlacement?.(placement);
  return placement;
}

/** The audit record of a rental that is running, which should therefore have one soon. */
export async function awaitPlacement(connection: Connection, id: string): Promise<Placement | undefined> {
  const { clock } = connection;
  const giveUpAt = clock.now() + APPEARS_WITHIN_MS;
  for (let misses = 1; ; misses++) {
    const placement = await peekPlacement(connection, id);
    if (placement || clock.now() >= giveUpAt) return placement;
    await clock.sleep(Math.min(backoffMs(clock, misses), giveUpAt - clock.now()));
  }
}
