import { PendraError } from "../../base/errors";
import { parseUrn, patternFor } from "../../component/names";
import type { Failure } from "../../core/rental/failures";
import { engineGone } from "../../engine/shutdown";
import type { Gap, Refusal } from "../../rules/stop";

const NEXT_UP = "The next `pulumi up` that succeeds stops it.";

const ROLES: Record<Gap["role"], string> = {
  successor: "its successor",
  "possible successor": "which may be its successor",
  member: "of the same fleet",
};

const CONDITIONS: Partial<Record<Gap["condition"], string>> = {
  sick: "its worker isn't healthy",
  degraded: "its worker lacks a model",
  ended: "its rental has ended",
  unknown: "or that can't be seen",
};

/** Why a GPU wasn't stopped, and the way on. */
export function describeRefusal(refusal: Refusal | PendraError): Failure {
  if (refusal instanceof PendraError) return { problem: `The GPU wasn't stopped. ${refusal.message}` };
  if (refusal.reason === "no cover") return describeGap(refusal.gap);
  if (refusal.reason === "no state") return describeRefusal(refusal.problem);
  if (refusal.reason === "about to be adopted") {
    const advice = "Run `pulumi up` again without deleteBeforeReplace, or remove adoptId to rent afresh.";
    return { problem: "The GPU wasn't stopped, since an adoptId in this stack asks for it.", advice };
  }
  const problem =
    "The GPU was kept, because a resource that failed or was skipped may be why the program didn't declare it.";
  return refusal.reason === "run has failed" ? { problem, advice: NEXT_UP } : describeRefusal(engineGone());
}

function describeGap({ urn, role, condition }: Gap): Failure {
  const because = `The old GPU was kept, because "${parseUrn(urn).name}", ${ROLES[role]},`;
  if (condition === "not rented") return { problem: `${because} wasn't rented.`, advice: NEXT_UP };
  if (condition === "wait left out")
    return { problem: `${because} has its wait left out of this command.`, advice: NEXT_UP };
  const problem = `${because} isn't serving (${CONDITIONS[condition] ?? `it is ${condition}`}).`;
  const lead = condition === "ended" ? "Replace" : "Run `pulumi up` once that one serves, or replace";
  return { problem, advice: `${lead} it with \`pulumi up --replace ${patternFor(urn)}\`.` };
}
