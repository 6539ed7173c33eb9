// The one answer to "may this GPU be stopped?". It goes by evidence alone, and what isn't known counts as no.

/** A GPU that is to take over from another, as a fresh look found it. With "expired", both are past its expiry. */
export type SuccessorState = "serving" | "expired" | "not serving" | "not rented";

/** Another entry of the stack's state that has the same rental. */
export type OtherHolder =
  /** The program wants that entry. */
  | "staying"
  /** It doesn't exist yet, and its `adoptId` names the rental. */
  | "adopting"
  /** It is in the state, and this run hasn't asked for it or begun to delete it. */
  | "in the state";

/** The engine is deleting the rental's entry, or a rollout has replaced it. */
export interface Deletion {
  occasion: "delete";
  /** False only if the rental has ended, or the stack never relied on it. */
  mayBeServing: boolean;
  /** The user asked for the old GPU to stop before the new one is rented. */
  deleteBeforeReplace: boolean;
  /** The GPU that now has this one's name in the program, if there is one. */
  successor?: SuccessorState;
  /** Every GPU that this run set out to rent. With no successor, any of them may be this one, renamed. */
  newGpus: SuccessorState[];
  /** After a failure, a GPU that is declared inside an `apply` can be missing from the program by accident. */
  runHasFailed: boolean;
}

/** The wait for the rental has failed. */
export interface FailedWait {
  occasion: "failed wait";
  adopted: boolean;
  rentedByThisRun: boolean;
  /** Undefined if the rental couldn't be read. */
  hasStarted: boolean | undefined;
  /** Its price or its audit record was read, and is against what it was rented under. */
  breaksLimit: boolean;
}

/** An earlier run ordered the rental, and didn't live to record it. */
export interface LostRental {
  occasion: "lost";
  /** Its worker's name ends in the claim of that order. */
  carriesClaim: boolean;
  /** An `up` has succeeded since, so the rental may have been in the state and have left it on purpose. */
  claimIsSpent: boolean;
}

/** The rental's id has come in a 202, and the engine that was to record it has gone. */
export interface UnrecordedRental {
  occasion: "unrecorded";
  /** Any later, the next run may have taken the rental back. */
  justReceived: boolean;
}

/** The rental has `expireAfter` or `expireWhenIdle`. */
export interface Expiration {
  occasion: "expiry";
  isExpired: boolean;
}

export type Occasion = Deletion | FailedWait | LostRental | UnrecordedRental | Expiration;

export type Evidence = Occasion & {
  engineIsAlive: boolean;
  otherHolder?: OtherHolder;
};

export type ReasonToKeep =
  | "engine gone"
  | "about to be adopted"
  | "successor not rented"
  | "successor not serving"
  | "run has failed"
  | "may be serving"
  | "not expired"
  | "no proof"
  | "claim spent";

/** To release a rental is to leave it to another entry that holds it. */
export type Verdict = { action: "stop" } | { action: "release" } | { action: "keep"; reason: ReasonToKeep };

export function decideStop(evidence: Evidence): Verdict {
  if (evidence.occasion === "unrecorded" && evidence.justReceived) return { action: "stop" };
  // The next run may already be relying on the GPU.
  if (!evidence.engineIsAlive || evidence.occasion === "unrecorded")
    return { action: "keep", reason: "engine gone" };
  if (evidence.otherHolder === "staying") return { action: "release" };
  if (evidence.otherHolder === "adopting") return { action: "keep", reason: "about to be adopted" };

  const reason = reasonToKeep(evidence);
  if (reason) return { action: "keep", reason };
  return { action: evidence.otherHolder ? "release" : "stop" };
}

function reasonToKeep(evidence: Exclude<Occasion, UnrecordedRental>): ReasonToKeep | undefined {
  switch (evidence.occasion) {
    case "delete":
      return reasonToKeepDeleted(evidence);
    case "failed wait": {
      const { adopted, rentedByThisRun, hasStarted, breaksLimit } = evidence;
      return !adopted && (rentedByThisRun || hasStarted === false || breaksLimit)
        ? undefined
        : "may be serving";
    }
    case "expiry":
      return evidence.isExpired ? undefined : "not expired";
    case "lost":
      if (!evidence.carriesClaim) return "no proof";
      return evidence.claimIsSpent ? "claim spent" : undefined;
  }
}

function reasonToKeepDeleted(deletion: Deletion): ReasonToKeep | undefined {
  const { successor, mayBeServing } = deletion;
  if (deletion.deleteBeforeReplace) return undefined;
  // Even the entry of a stopped GPU must stay then: its wait depends on it, and without it the state is invalid.
  if (successor === "not rented") return "successor not rented";
  if (!mayBeServing) return undefined;

  const successors = successor ? [successor] : deletion.newGpus;
  if (successors.includes("not rented")) return "successor not rented";
  if (successors.includes("not serving")) return "successor not serving";
  return !successor && deletion.runHasFailed ? "run has failed" : undefined;
}
