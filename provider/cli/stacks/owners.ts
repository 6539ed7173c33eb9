import { parseUrn } from "../../component/names";
import { claimIn } from "../../core/renting/claim";
import { claimOf } from "../../state/claims";
import { claimedCreates, rentalEntries } from "../../state/entries";
import { type Stack, stackNameOf } from "./read";

export interface Owner {
  /** As `project/stack`. */
  stack: string;
  resource: string;
}

export function ownerOf(urn: string): Owner {
  return { stack: stackNameOf(urn), resource: parseUrn(urn).name };
}

/** Reads a worker's name, which is by default `<project>-<stack>-<resource>-<claim>`, for its rental's owner. */
export class Owners {
  private readonly byClaim = new Map<string, Owner>();
  /** Stacks by the start of their workers' default names. Two stacks can share one. */
  private readonly byPrefix = new Map<string, Set<string>>();
  private readonly resources = new Set<string>();

  /** `earlier` are owners that a ledger remembers. */
  constructor(stacks: Stack[], earlier: { stack?: string | null; resource?: string | null }[] = []) {
    for (const stack of stacks) {
      if (stack.name) this.addStack(stack.name);
      const orders = [
        ...rentalEntries(stack).map(({ urn, state }) => ({ urn, claim: state.claim })),
        ...claimedCreates(stack).map(({ urn, inputs }) => ({ urn, claim: claimOf(inputs)?.id })),
      ];
      for (const { urn, claim } of orders) {
        this.resources.add(resourceKey(ownerOf(urn)));
        if (claim) this.byClaim.set(claim, ownerOf(urn));
      }
    }
    for (const { stack, resource } of earlier) {
      if (stack) this.addStack(stack);
      if (stack && resource) this.resources.add(resourceKey({ stack, resource }));
    }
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
      [...(this.byPrefix.get(name.slice(0, index)) ?? [])].map((stack) => ({
        stack,
        resource: name.slice(index + 1),
      })),
    );
  }

  private addStack(stack: string): void {
    const prefix = stack.replace("/", "-");
    this.byPrefix.set(prefix, (this.byPrefix.get(prefix) ?? new Set<string>()).add(stack));
  }
}

function withoutClaim(workerName: string | null | undefined): string | undefined {
  const claim = claimIn(workerName);
  return claim && workerName?.trim().slice(0, -claim.length - 1);
}

/** A fleet's members differ only in their last number. */
const withoutIndex = (resource: string): string => resource.replace(/-\d+$/, "");

/** The stacks of a project run one program, so they share their resources' names. */
const resourceKey = ({ stack, resource }: Owner): string =>
  `${stack.split("/")[0]}/${withoutIndex(resource)}`;
