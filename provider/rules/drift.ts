import type { Rental } from "../api/schemas/compute";
import { MINUTE } from "../base/clock";
import { sentences } from "../base/text";
import { describeEnd, hasEnded, hasStarted, isStopped } from "../core/rental/status";
import { DEAD_AFTER_MS, type Health } from "../core/serving/health";
import type { Inputs } from "../state/inputs";
import type { ExpiryCheck } from "./expiry";

/** What Pendra shows of a GPU that the stack has. */
export interface Sighting {
  id: string;
  /** Undefined if Pendra has forgotten it. */
  rental?: Rental;
  health?: Health;
  expiry?: ExpiryCheck;
  /** It has ended, and the state shows that it never passed its wait. */
  failedItsWait?: boolean;
}

/** What has become of a rental since the last `up`, and what the next one does about it. */
export interface Drift {
  action: "keep" | "keep stopped" | "expire" | "replace";
  /** For the `status` output. Left out, that stays as it is. */
  status?: "running" | "offline";
  /** What is wrong and what follows from it, in whole sentences. */
  message?: string;
}

export type DriftSettings = Pick<Inputs, "whenStopped" | "whenOffline" | "adoptId">;

export function driftOf(sighting: Sighting, { whenStopped, whenOffline, adoptId }: DriftSettings): Drift {
  const { id, rental, health, expiry } = sighting;
  const replaced = "`pulumi up` replaces it.";
  const drift = (action: Drift["action"], ...words: unknown[]): Drift => ({
    action,
    message: sentences(...words),
  });
  if (!rental || hasEnded(rental)) {
    const ended = `Rental ${id} ${rental ? describeEnd(rental) : "is no longer known to Pendra"}.`;
    // `whenStopped` isn't for a GPU that failed its wait.
    if (isKept(rental, whenStopped) && (expiry?.isExpired || !sighting.failedItsWait))
      return drift("keep stopped", ended, "It stays stopped until generation changes.");
    const ifProtected = "If it is protected, run `pulumi refresh` first.";
    return drift("replace", ended, adoptId && "Without adoptId,", replaced, ifProtected);
  }
  if (expiry?.isExpired) {
    const expired = `Rental ${id} has expired: ${expiry.why}.`;
    if (whenStopped === "replace" && !adoptId) return drift("replace", expired, replaced);
    return drift("expire", expired, "`pulumi up` stops it.");
  }

  const trouble = health?.problem && `Rental ${id} is billing, and its worker ${health.problem}.`;
  const mayReplace = whenOffline === "replace" && !adoptId;
  if (health?.isDead && mayReplace)
    return drift(
      "replace",
      trouble,
      replaced,
      'To keep it, or if it is protected, set whenOffline to "keep".',
    );
  const remedy = `${adoptId ? "Remove adoptId" : "Change generation"} to replace it.`;
  if (health?.isDead) return { ...drift("keep", trouble, remedy), status: "offline" };
  // A short drop changes nothing, so that it can't fail a check for drift.
  const policy = `\`pulumi up\` replaces it once it is seen to have been offline for ${DEAD_AFTER_MS / MINUTE} minutes.`;
  if (health?.condition === "offline") return drift("keep", trouble, mayReplace && policy);
  return { ...drift("keep", trouble), status: rental.status === "running" ? "running" : undefined };
}

/** Whether `whenStopped` keeps an ended rental in the state. It is for one that ran, not one that failed to. */
function isKept(rental: Rental | undefined, whenStopped: "replace" | "keep"): boolean {
  return whenStopped === "keep" && (!rental || (isStopped(rental) && hasStarted(rental)));
}

/** Whether a refresh takes the rental's entries out of the state. Undefined is a rental that Pendra has forgotten. */
export function isDropped(rental: Rental | undefined, whenStopped: "replace" | "keep"): boolean {
  return (!rental || isStopped(rental)) && !isKept(rental, whenStopped);
}
