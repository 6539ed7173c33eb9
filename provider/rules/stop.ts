import type { PendraError } from "../base/errors";
import type { Condition } from "../core/serving/condition";
import type { OtherHolder } from "./holders";

// The one answer to "may this GPU be stopped?". It goes by evidence alone, and what isn't known counts as no.

/** A GPU of the cover that can't take over, as a fresh look found it. */
export interface Gap {
  urn: string;
  role: "successor" | "possible successor" | "member";
  condition: Condition | "not rented" | "wait left out";
}

/** The engine is deleting the rental's entry, or a rollout has replaced it or needs its place. */
export interface Deletion {
  kind: "delete";
  /** False only if the rental has ended, or a rollout needs its place and Pendra shows that it is down. */
  mayBeServing: boolean;
  /** The user asked for the old GPU to stop before the new one is rented. */
  isWaived?: boolean;
  gaps: Gap[];
  /** It has no successor, and this run has had a failure. A GPU that is declared inside an `apply` is then missing by accident. */
  mayBeUndeclared?: boolean;
}

/** The wait for the rental has failed. */
export interface FailedWait {
  kind: "failed wait";
  adopted: boolean;
  rentedByThisRun: boolean;
  /** Undefined if the rental couldn't be read. */
  hasStarted: boolean | undefined;
  /** Its price or its audit record was read, and is against what it was rented under. */
  breaksLimit: boolean;
}

export type Occasion =
  | Deletion
  | FailedWait
  /** The rental has `expireAfter` or `expireWhenIdle`. */
  | { kind: "expiry"; isExpired: boolean }
  /** It carries the open claim of a run that didn't live to record it. */
  | { kind: "lost" }
  /** Its id has come in a 202, and the engine that was to record it has gone. Soon the next run may take it back. */
  | { kind: "unrecorded"; justReceived: boolean };

/** What bears on a stop, whatever its occasion. A command has no engine. */
export interface Circumstances {
  engineHasGone?: boolean;
  otherHolder?: OtherHolder;
  stateProblem?: PendraError;
}

export type Refusal =
  | { reason: "no cover"; gap: Gap }
  | { reason: "no state"; problem: PendraError }
  | { reason: "engine gone" | "about to be adopted" | "run has failed" | "may be serving" | "not expired" };

/** To release a rental is to leave it to another entry that holds it. */
export type Verdict = { action: "stop" } | { action: "release" } | ({ action: "keep" } & Refusal);

export function decideStop(occasion: Occasion, circumstances: Circumstances = {}): Verdict {
  const { engineHasGone, otherHolder, stateProblem } = circumstances;
  if (occasion.kind === "unrecorded" && occasion.justReceived) return { action: "stop" };
  // The next run may already be relying on the GPU.
  if (engineHasGone || occasion.kind === "unrecorded") return { action: "keep", reason: "engine gone" };
  if (otherHolder === "staying") return { action: "release" };
  if (otherHolder === "adopting") return { action: "keep", reason: "about to be adopted" };
  if (stateProblem && mayBeInUse(occasion))
    return { action: "keep", reason: "no state", problem: stateProblem };

  const refusal = refusalOf(occasion);
  return refusal ? { action: "keep", ...refusal } : { action: otherHolder ? "release" : "stop" };
}

function mayBeInUse(occasion: Occasion): boolean {
  if (occasion.kind === "failed wait") return !occasion.rentedByThisRun && occasion.hasStarted !== false;
  return occasion.kind !== "delete" || occasion.mayBeServing;
}

function refusalOf(occasion: Occasion): Refusal | undefined {
  if (occasion.kind === "expiry" && !occasion.isExpired) return { reason: "not expired" };
  if (occasion.kind === "failed wait") {
    const mayBeServing = occasion.adopted || (mayBeInUse(occasion) && !occasion.breaksLimit);
    return mayBeServing ? { reason: "may be serving" } : undefined;
  }
  if (occasion.kind !== "delete" || occasion.isWaived) return undefined;

  const { gaps, mayBeServing, mayBeUndeclared } = occasion;
  // Even the entry of a stopped GPU must stay until its successor is rented: its wait depends on it.
  const gap = gaps.find(
    ({ role, condition }) => mayBeServing || (role === "successor" && condition === "not rented"),
  );
  if (gap) return { reason: "no cover", gap };
  return mayBeServing && mayBeUndeclared ? { reason: "run has failed" } : undefined;
}
