import type { Rental } from "../../api/schemas/compute";
import { quote } from "../../base/text";

/** What a rental and a line of the bill have in common. */
type StatusFields = Partial<Pick<Rental, "error" | "stoppedAt">> & { status?: string | null };

/** Statuses are an open set, so an unknown one is a failure only when Pendra gives an error with it. */
function hasFailed({ status, error }: StatusFields): boolean {
  return Boolean(error) && status !== "provisioning" && status !== "running";
}

export const isStopped = (rental: StatusFields): boolean =>
  rental.status === "stopped" || (hasFailed(rental) && Boolean(rental.stoppedAt));

/** It will never serve again, though a failed one may still need stopping. */
export const hasEnded = (rental: StatusFields): boolean => isStopped(rental) || hasFailed(rental);

/** Billing, about to bill, or in a state that we can't rule out as either. */
export const needsStopping = (rental: StatusFields): boolean => !isStopped(rental);

export const hasStarted = (rental: Rental): boolean =>
  Boolean(rental.startedAt) || rental.status === "running";

export function isUp(rental: Rental): boolean {
  return rental.status === "running" && rental.connected === true && !rental.modelDownload;
}

/** How far a boot has come, in words. */
export function describeProgress(rental: Rental): string {
  const download = rental.modelDownload;
  if (download) {
    const count = download.total ? ` (${download.completed ?? 0} of ${download.total} done)` : "";
    return `downloading models: ${Math.floor(download.progressPct ?? 0)}%${count}`;
  }
  if (rental.status === "running") return rental.connected ? "connected" : "running, but not connected";
  return rental.bootPhase ? `${rental.status}: ${rental.bootPhase}` : rental.status;
}

export function describeEnd({ status, error, stoppedAt }: Rental): string {
  const how = status === "stopped" ? "was stopped" : status === "failed" ? "failed" : `failed (${status})`;
  return `${how}${stoppedAt ? ` at ${stoppedAt}` : ""}${error ? `. Pendra says: ${quote(error)}` : ""}`;
}

export function howToStop(id: string): string {
  return `Stop it with \`npx pulumi-pendra stop ${/^[\w-]+$/.test(id) ? id : "<id>"}\`, or in Pendra's console.`;
}
