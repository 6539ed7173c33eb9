import type { Identity } from "../api/client";
import { PendraError } from "../base/errors";
import type { Membership } from "../component/fleet";
import type { Expiry } from "../core/terms";
import type { RentalEntry } from "../state/entries";
import type { OpenOrder, Snapshot } from "../state/snapshot";

// A view is all that is known of a stack at one moment: its exported state, and what this run has been asked and
// has done. Every rule is a function of a view and of what Pendra said. A command has a view with no program.

/** An entry's hold on a rental. */
export interface Holding {
  id: string;
  token: string;
  adopted?: boolean;
}

/**
 * Where a GPU of the program stands. One that the state has goes from `checked` to `kept`, `expiring`, `stopped` or
 * `outdated`. One that is new or outdated goes on to `planned`, `renting` and `kept`. Its wait takes it from there
 * through `waiting` to `ready`.
 */
export type Phase =
  | "checked"
  /** It has its rental, and this run hasn't begun to wait for that. */
  | "kept"
  /** Its update will stop it. */
  | "expiring"
  /** It has expired, and was left running for another entry that holds it. */
  | "expired"
  /** Its rental has ended, and the entry stays. */
  | "stopped"
  /** It has been compared, and is to be replaced. */
  | "outdated"
  | "planned"
  /** It has its place in its fleet's rollout. */
  | "renting"
  /** Its POST got no answer, and may have rented a GPU. */
  | "unanswered"
  | "waiting"
  | "ready"
  | "failed";

/** A GPU that the program declares. This holds no secret, since providers share it by file. */
export interface DeclaredGpu {
  /** Of the rental's entry. */
  urn: string;
  phase: Phase;
  /** The key of its provider, during an update. */
  declaredBy?: Identity;
  fleet?: Membership;
  deleteBeforeReplace?: boolean;
  /** The entry that the state had for it. The engine doesn't show that under `--replace`. */
  previous?: Holding;
  /** The entry that it keeps or has been given. It has none while its rental is still to be made. */
  current?: Holding;
  /** Our own diff asked for its replacement, and not `--replace`, a taint or `replaceWith`. */
  wasOutdated?: boolean;
  /** Its diff kept it, and found it past its boot and its downloads. */
  hasBooted?: boolean;
  adoptId?: string;
  spareId?: string;
  claim?: string;
  /** Empty if it is secret. */
  expiry?: Expiry;
  /** Why a rollout couldn't stop its old GPU. */
  haltedBy?: string;
}

/** What the provider processes of a run have been asked, and have done. */
export interface RunFacts {
  gpus: DeclaredGpu[];
  /** The `adoptId`s of GPUs that the program has declared and the engine hasn't come to. */
  laterAdoptions: string[];
  /** The tokens of the entries that are being deleted, or have been. */
  going: Set<string>;
  /** The ids of the rentals that this process has stopped. */
  stopped: Set<string>;
}

export interface View extends RunFacts {
  entries: RentalEntry[];
  /** Those of earlier runs. */
  orders: OpenOrder[];
  /** Why the state can't be relied on. While it is set, nothing is rented and no GPU that may serve is stopped. */
  stateProblem?: PendraError;
}

export const NO_PROGRAM: RunFacts = { gpus: [], laterAdoptions: [], going: new Set(), stopped: new Set() };

/** A destroy and a refresh declare no GPU. An `up` that declares none counts as a destroy. */
export const hasProgram = ({ gpus }: RunFacts): boolean => gpus.length > 0;

export function viewOf(snapshot: Snapshot, facts: RunFacts = NO_PROGRAM): View {
  if (snapshot instanceof PendraError) return { ...facts, entries: [], orders: [], stateProblem: snapshot };
  // An entry that an earlier run deleted ahead of its replacement leaves the state with no call to its provider.
  const isMissing = ({ previous, current = previous, phase }: DeclaredGpu): boolean =>
    previous !== undefined &&
    previous.token === current?.token &&
    phase !== "unanswered" &&
    !snapshot.tokens.has(previous.token) &&
    !facts.going.has(previous.token);
  if (facts.gpus.some(isMissing))
    return viewOf(
      new PendraError("`pulumi stack export` gave the state of another stack than this one."),
      facts,
    );

  const ownClaims = new Set(facts.gpus.map(({ claim }) => claim));
  const orders = snapshot.orders.filter(({ claim }) => !ownClaims.has(claim));
  return { ...facts, entries: snapshot.entries, orders };
}

export function entryOf({ entries }: View, holding: { token: string } | undefined): RentalEntry | undefined {
  return holding && entries.find(({ token }) => token === holding.token);
}

/** The entries that a GPU had when the run began: its current one, and those that earlier runs replaced. */
export function entriesOf(view: View, gpu: DeclaredGpu): RentalEntry[] {
  // An alias may have changed its URN since.
  const urn = entryOf(view, gpu.previous)?.urn ?? gpu.urn;
  return view.entries.filter((entry) => entry.urn === urn);
}

/** The program's GPUs and the state's entries that are of one fleet, which an alias may have given a new URN. */
export function fleetOf(view: View, urn: string | null | undefined): Pick<View, "gpus" | "entries"> {
  const parents = new Map(view.entries.map(({ token, resource }) => [token, resource.parent]));
  const urns = new Set([urn]);
  for (const { fleet, previous } of view.gpus) {
    const names = [fleet?.urn, parents.get(previous?.token ?? "") ?? fleet?.urn];
    if (fleet && names.includes(urn ?? "")) for (const name of names) urns.add(name);
  }
  return {
    gpus: view.gpus.filter(({ fleet }) => fleet && urns.has(fleet.urn)),
    entries: view.entries.filter(({ resource }) => resource.parent && urns.has(resource.parent)),
  };
}
