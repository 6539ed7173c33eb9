import type { Rental } from "../api/schemas/compute";
import { hasStarted, isStopped } from "../core/rental/status";

/** Whether `whenStopped` keeps an ended rental in the state. It is for one that ran, not one that failed to. */
export function isKept(rental: Rental | undefined, whenStopped: "replace" | "keep"): boolean {
  return whenStopped === "keep" && (!rental || (isStopped(rental) && hasStarted(rental)));
}

/** Whether a refresh takes the rental's entries out of the state. Undefined is a rental that Pendra has forgotten. */
export function isDropped(rental: Rental | undefined, whenStopped: "replace" | "keep"): boolean {
  return (!rental || isStopped(rental)) && !isKept(rental, whenStopped);
}
