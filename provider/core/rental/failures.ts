import type { Rental } from "../../api/schemas/compute";
import { PendraError } from "../../base/errors";
import { sentences } from "../../base/text";
import { hasEnded, hasStarted, isStopped } from "./status";

const BILLING = {
  yes: "is still billing",
  "when it connects": "will bill as soon as it connects",
  no: "isn't billing",
  unknown: "may still be billing",
};
export type Billing = keyof typeof BILLING;

export interface Failure {
  /** What went wrong, in whole sentences that say nothing of the bill. */
  problem: string;
  /** The rental concerned. Left out, nothing was rented, unless `billing` says that it isn't known. */
  rentalId?: string;
  billing?: Billing;
  /** What to do next, in whole sentences. */
  advice?: string;
}

/** A failure to rent, wait for or stop a GPU. This is the one place that words what is billing. */
export class RentalError extends PendraError {
  constructor(readonly failure: Failure) {
    super(sentences(failure.problem, describeBilling(failure), failure.advice));
  }
}

function describeBilling({ rentalId, billing = "no" }: Failure): string {
  if (rentalId) return `Rental ${rentalId} ${BILLING[billing]}.`;
  return billing === "no" ? "Nothing was rented for this resource." : "A GPU may be billing.";
}

/** What an error says, for use inside another, which has its own word on the bill. */
export const failureOf = (error: Error): Failure =>
  error instanceof RentalError ? error.failure : { problem: error.message, billing: "unknown" };

/** From a look at a rental: undefined is one that Pendra has forgotten, and an error one that couldn't be read. */
export function billingOf(rental: Rental | PendraError | undefined): Billing {
  if (rental instanceof PendraError) return "unknown";
  if (!rental || isStopped(rental)) return "no";
  if (hasEnded(rental)) return hasStarted(rental) ? "unknown" : "no";
  if (hasStarted(rental)) return "yes";
  return rental.status === "provisioning" ? "when it connects" : "unknown";
}
