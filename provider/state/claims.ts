import { z } from "zod";
import type { Client } from "../api/client";
import { type Properties, UNKNOWN } from "../component/values";
import { newClaim } from "../core/renting/claim";
import { identity } from "./outputs";

// The claim travels among a rental's checked inputs. The engine saves those as a pending operation before it
// calls `create`, so the claim outlives a process that is killed during the POST.

const claimInput = z.object({ id: z.string(), at: z.number(), seenBy: identity });
export type Claim = z.infer<typeof claimInput>;

export function claimOf(inputs: Properties): Claim | undefined {
  return claimInput.safeParse(inputs.__claim).data;
}

/** The inputs that carry a new rental's claim. */
export function freshClaim({ clock, identity: seenBy }: Client): Properties {
  return { __claim: { id: newClaim(), at: Math.floor(clock.now()), seenBy } satisfies Claim };
}

/** Those of a preview. A saved plan holds only if the preview left the claim open. */
export const OPEN_CLAIM = { __claim: UNKNOWN };

/** Those of a rental that exists. It may have none. */
export function keptClaim({ __claim }: Properties): Properties {
  return __claim === undefined ? {} : { __claim };
}
