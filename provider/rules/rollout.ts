import { distinct } from "../base/collections";
import { total } from "../base/money";
import { isSameEntry, memberIndex, parseUrn } from "../component/names";
import { type Conditions, isDown } from "../core/serving/condition";
import { isCurrent, isLeftToEngine, type RentalEntry } from "../state/entries";
import type { OpenOrder } from "../state/snapshot";
import { oldEntryOf, successorOf } from "./cover";
import { otherHolder } from "./holders";
import { type DeclaredGpu, entryOf, fleetOf, type View } from "./view";

// The engine would keep every old GPU until the end of the run. With `maxSurge` the provider stops each as soon as
// its cover serves, and a member may rent only while the fleet has room. Each step is worked out afresh.
//
// Take a fleet of four with `maxSurge: 1`, where an earlier rollout halted because its new GPUs died. Member 0 has
// only its new, dead GPU. Member 1 has its old GPU and a dead one, which takes up the room. Now a fix is deployed.
// Member 0 finds no room and nothing under way, and its own GPU is down, so that is stopped first. Member 1 stops
// its dead GPU, which makes room for its new one. Member 2 then waits until member 1's old GPU has stopped.

export interface Member {
  /** Undefined until the engine comes to it, or if the program has removed it. */
  gpu?: DeclaredGpu;
  /** The entries from earlier runs whose GPUs count against `maxSurge`, one for each rental. */
  earlier: RentalEntry[];
  /** How many GPUs it has, with one that this run has rented or is renting. */
  count: number;
}

export type RolloutStep =
  | { action: "rent" }
  | { action: "wait" }
  /** The GPU is stopped if it is down, or if `coveredBy` and the rest of the fleet serve. */
  | { action: "stop"; entry: RentalEntry; coveredBy?: RentalEntry }
  | { action: "halt"; why: string };

export function membersOf(view: View, fleetUrn: string, conditions: Conditions = new Map()): Member[] {
  const { gpus, entries } = fleetOf(view, fleetUrn);
  const urnsAtStart = new Map(gpus.map((gpu) => [entryOf(view, gpu.previous)?.urn ?? gpu.urn, gpu]));
  const isLive = (id: string): boolean => !view.stopped.has(id) && conditions.get(id) !== "ended";
  const byUrn = Map.groupBy(entries, ({ urn }) => urn);

  return distinct([...urnsAtStart.keys(), ...byUrn.keys()]).map((urn) => {
    const own = byUrn.get(urn) ?? [];
    const gpu = urnsAtStart.get(urn);
    // A GPU that another resource holds or adopts leaves the fleet when this member lets go of it.
    const counts = (entry: RentalEntry, index: number): boolean =>
      isLive(entry.id) &&
      !isLeftToEngine(entry) &&
      own.findIndex(({ id }) => id === entry.id) === index &&
      ((own.length === 1 && entry.id === gpu?.current?.id) ||
        !otherHolder(
          view,
          entry.id,
          [gpu?.current, ...goingWith(view, entry)].map((each) => each?.token),
        ));
    const earlier = own.filter(counts);
    const current = gpu?.current?.id;
    const hasNew = current
      ? isLive(current) && !earlier.some(({ id }) => id === current)
      : gpu?.phase === "renting" || gpu?.phase === "unanswered";
    return { gpu, earlier, count: earlier.length + Number(hasNew) };
  });
}

/**
 * The entries that let go of a rental when a rollout does so for this one. After a spare has been taken,
 * a member may have two entries for one rental, or two members may share one, which then counts as the higher one's.
 */
export function goingWith(view: View, entry: RentalEntry): RentalEntry[] {
  const isReplaced = (other: RentalEntry): boolean => {
    const successor = successorOf(view, oldEntryOf(other));
    return successor !== undefined && successor.phase !== "checked" && successor.current?.id !== other.id;
  };
  const isLowerMember = ({ urn, resource }: RentalEntry): boolean =>
    resource.parent === entry.resource.parent && memberIndex(urn) < memberIndex(entry.urn);
  const goesToo = (other: RentalEntry): boolean =>
    other.urn === entry.urn || (isLowerMember(other) && (!isCurrent(other) || isReplaced(other)));
  return view.entries.filter((other) => other.id === entry.id && goesToo(other));
}

export const surgeOf = (members: Member[]): number =>
  total(members.map(({ count }) => Math.max(count - 1, 0)));

/** Whether a GPU has the program's inputs. */
type Fits = (entry: RentalEntry) => boolean;

/** What the member with this URN does next towards renting its new GPU. */
export function nextStep(members: Member[], urn: string, conditions: Conditions, fits: Fits): RolloutStep {
  const own = members.find(({ gpu }) => gpu?.urn === urn);
  const others = members.filter((member) => member !== own);
  const [old] = own?.earlier ?? [];
  if (!own || !old) return { action: "rent" };
  const isOwnDown = own.earlier.every(({ id }) => isDown(conditions.get(id)));
  const halt = others.map(({ gpu }) => gpu && whyHalted(gpu)).find(Boolean);
  if (halt && !isOwnDown) return { action: "halt", why: halt };
  if (own.count > 1) return stopSurplus(own, conditions, fits);
  if (surgeOf(members) < (own.gpu?.fleet?.maxSurge ?? Infinity)) return { action: "rent" };

  // A member that an earlier run left with two GPUs may have its turn only after this one.
  const leftOver = others.find(({ gpu, count }) => !gpu && count > 1);
  if (leftOver && !isOwnDown) return stopSurplus(leftOver, conditions, fits);
  if (others.some(isUnderWay)) return { action: "wait" };
  if (isOwnDown) return { action: "stop", entry: old };
  return { action: "halt", why: "No replacement that is under way can make room under maxSurge." };
}

/**
 * The orders whose rentals would be a second GPU of another member, and so take the room that this member's
 * replacement needs. Any other lost rental is left for its own resource to take back.
 */
export function ordersInTheWay(view: View, { urn, fleet }: DeclaredGpu): OpenOrder[] {
  const members = fleet?.maxSurge ? membersOf(view, fleet.urn) : [];
  if (!members.some(({ gpu, earlier }) => gpu?.urn === urn && earlier.length > 0)) return [];
  const others = members.flatMap(({ gpu, earlier }) => (gpu?.urn === urn ? [] : earlier));
  return view.orders.filter((order) => others.some((entry) => isSameEntry(entry.urn, order.urn)));
}

function whyHalted({ urn, phase, haltedBy }: DeclaredGpu): string | undefined {
  return phase === "unanswered" ? `The request to rent "${parseUrn(urn).name}" got no answer.` : haltedBy;
}

function isUnderWay({ gpu, count }: Member): boolean {
  if (!gpu || gpu.haltedBy) return false;
  return ["renting", "waiting"].includes(gpu.phase) || (count > 1 && ["kept", "ready"].includes(gpu.phase));
}

/** Of a member's GPUs, it keeps one that serves; of those, one that could be a spare; and then one that has been ready. */
function stopSurplus({ earlier }: Member, conditions: Conditions, fits: Fits): RolloutStep {
  const worth = (entry: RentalEntry): number =>
    4 * Number(!isDown(conditions.get(entry.id))) + 2 * Number(fits(entry)) + Number(entry.wasReady);
  // The state lists a member's entries newest first, and the sort keeps that order among equals.
  const ranked = earlier.toSorted((a, b) => worth(b) - worth(a));
  return { action: "stop", entry: ranked.at(-1) as RentalEntry, coveredBy: ranked[0] };
}
