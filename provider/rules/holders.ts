import { includesId } from "../base/ids";
import type { KnownRentals } from "../core/renting/tracing";
import { entriesOf, type Holding, type View } from "./view";

// Two entries can hold one rental, through `adoptId` or when one takes the other's GPU as a spare.

/** Another entry that has the same rental. */
export type OtherHolder =
  /** The program wants that entry. */
  | "staying"
  /** It doesn't exist yet, and its `adoptId` names the rental. */
  | "adopting"
  /** It is in the state, and this run hasn't asked for it or begun to delete it. */
  | "in the state";

/** Who else has a rental, apart from the entries with these tokens. With nobody, the last holder stops it. */
export function otherHolder(view: View, id: string, except: unknown[] = []): OtherHolder | undefined {
  const holds = (holding: Holding | undefined): boolean =>
    holding?.id === id && !except.includes(holding.token);
  if (view.gpus.some(({ current }) => holds(current))) return "staying";
  if (view.entries.some((entry) => holds(entry) && !view.going.has(entry.token))) return "in the state";
  return includesId(adoptions(view), id) ? "adopting" : undefined;
}

/** The same for an expiry. Of several entries for which one rental has expired, the last stops it. */
export function unexpiredHolder(view: View, { id, token }: Holding): OtherHolder | undefined {
  const expired = view.gpus.filter(({ phase, current }) => phase === "expired" || current?.token === token);
  // An entry that has been replaced is judged by its successor's expiry.
  const tokens = expired.flatMap((gpu) => entriesOf(view, gpu).map((entry) => entry.token));
  return otherHolder(view, id, [token, ...tokens]);
}

/** `elsewhere` has the ids of rentals that other stacks are known to hold. */
export function knownRentals(view: View, elsewhere: Iterable<string> = []): KnownRentals {
  const holdings = [
    ...view.entries.map(({ id, state }) => ({ id, adopted: state.adopted })),
    ...view.gpus.flatMap(({ current, previous }) => current ?? previous ?? []),
  ];
  const held = new Set([...holdings.map(({ id }) => id), ...elsewhere]);
  const adopted = [...holdings.flatMap(({ id, adopted }) => (adopted ? [id] : [])), ...adoptions(view)];
  return { holds: (id) => held.has(id), adopts: (id) => includesId(adopted, id) };
}

function adoptions({ gpus, laterAdoptions }: View): string[] {
  return [...gpus.flatMap(({ adoptId, current }) => (current ? [] : (adoptId ?? []))), ...laterAdoptions];
}
