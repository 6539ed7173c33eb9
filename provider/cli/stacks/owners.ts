import { distinct } from "../../base/collections";
import { parseUrn } from "../../component/names";
import { claimIn } from "../../core/renting/tracing";
import { claimOf } from "../../state/claims";
import { claimedCreates, rentalEntries } from "../../state/entries";
import { type Stack, stackNameOf } from "./read";

export interface Owner {
  /** As `project/stack`. */
  stack: string;
  resource: string;
}

export const ownerOf = (urn: string): Owner => ({ stack: stackNameOf(urn), resource: parseUrn(urn).name });

/** Reads a worker's name, which is by default `<project>-<stack>-<resource>-<claim>`, for its rental's owner. */
export class Owners {
  private readonly byClaim: Map<string | undefined, Owner>;
  /** Stacks by the start of their workers' default names. Two stacks can share one. */
  private readonly byPrefix: Map<string, string[]>;
  private readonly resources: Set<string>;

  /** `earlier` are owners that a ledger remembers. */
  constructor(stacks: Stack[], earlier: Partial<Record<keyof Owner, string | null>>[] = []) {
    const orders = stacks.flatMap((stack) => [
      ...rentalEntries(stack).map(({ urn, state }) => [state.claim, ownerOf(urn)] as const),
      ...claimedCreates(stack).map(({ urn, inputs }) => [claimOf(inputs)?.id, ownerOf(urn)] as const),
    ]);
    const names = [...stacks.map(({ name }) => name), ...earlier.map(({ stack }) => stack)];
    this.byClaim = new Map(orders);
    this.byPrefix = Map.groupBy(distinct(names.flatMap((name) => name ?? [])), (name) =>
      name.replace("/", "-"),
    );
    this.resources = new Set([...orders.map(([, owner]) => owner), ...earlier].map(resourceKey));
  }

  /** The owner that the name shows, if it can be read in only one way. */
  shownBy(workerName: string | null | undefined): Owner | undefined {
    const claimant = this.byClaim.get(claimIn(workerName) ?? "");
    if (claimant) return claimant;
    // "shop-prod-eu-chat" may be of a stack "prod-eu" that wasn't read, unless "eu-chat" is known as a resource.
    const readings = this.readingsOf(workerName).filter(
      (owner) => !withoutIndex(owner.resource).includes("-") || this.resources.has(resourceKey(owner)),
    );
    return readings.length === 1 ? readings[0] : undefined;
  }

  /** A hint for a person: a stack that was read, or else the name under which some other stack ordered it. */
  likely(workerName: string | null | undefined): string | undefined {
    return this.shownBy(workerName)?.stack ?? withoutClaim(workerName);
  }

  private readingsOf(workerName: string | null | undefined): Owner[] {
    const name = withoutClaim(workerName) ?? "";
    return [...name.matchAll(/-/g)].flatMap(({ index }) =>
      (this.byPrefix.get(name.slice(0, index)) ?? []).map((stack) => ({
        stack,
        resource: name.slice(index + 1),
      })),
    );
  }
}

function withoutClaim(workerName: string | null | undefined): string | undefined {
  const claim = claimIn(workerName);
  return claim && workerName?.trim().slice(0, -claim.length - 1);
}

/** A fleet's members differ only in their last number. */
const withoutIndex = (resource: string): string => resource.replace(/-\d+$/, "");

/** The stacks of a project run one program, so they share their resources' names. */
const resourceKey = ({ stack, resource }: Partial<Record<keyof Owner, string | null>>): string =>
  `${stack?.split("/")[0]}/${withoutIndex(resource ?? "")}`;
