import { attempt, PendraError } from "../base/errors";
import { pulumi } from "./cli";
import { stackFlag } from "./deployment";

export interface StackTarget {
  /** Left out, the current stack. */
  stack?: string;
  /** The URN of the stack's own resource. A stack that has been destroyed has none, and nothing else to refresh. */
  rootUrn?: string;
}

/** A refresh of the stack's own resource takes the lock, and calls no provider. */
function refreshRoot({ stack, rootUrn }: StackTarget, ...flags: string[]): Promise<string> {
  const always = ["--yes", "--skip-preview", "--skip-pending-creates"];
  return pulumi(
    "refresh",
    ...always,
    ...(rootUrn ? [`--target=${rootUrn}`] : []),
    ...stackFlag(stack),
    ...flags,
  );
}

/** A file backend doesn't report a running update, so this finds out by asking for the lock. */
export async function requireNoUpdate(target: StackTarget): Promise<void> {
  const result = await attempt(refreshRoot(target));
  if (!(result instanceof PendraError)) return;
  throw new PendraError(
    "Nothing was changed, because the stack couldn't be locked. If an update is running, wait for it. " +
      `If one was killed, run \`pulumi cancel\` first. ${result.message}`,
  );
}

/** Clears each URN's oldest pending create, as many times as it is named, and no others. */
export async function clearPendingCreates(target: StackTarget, urns: string[]): Promise<void> {
  if (urns.length === 0) return;
  // This turns a pending create into a pending import, which the refresh then drops. The id is never used.
  const round = [...new Set(urns)];
  await refreshRoot(
    target,
    ...round.flatMap((urn) => [`--import-pending-creates=${urn}`, "--import-pending-creates=none"]),
  );
  await clearPendingCreates(
    target,
    urns.filter((urn, index) => urns.indexOf(urn) !== index),
  );
}
