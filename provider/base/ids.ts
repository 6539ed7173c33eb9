type Id = string | null | undefined;

const fold = (id: Id): string | undefined => id?.trim().toLowerCase();

export const sameId = (a: Id, b: Id): boolean => fold(a) === fold(b);
export const includesId = (ids: readonly string[], id: Id): boolean => ids.some((other) => sameId(other, id));

export function sameIds(a: readonly string[], b: readonly string[]): boolean {
  return a.every((id) => includesId(b, id)) && b.every((id) => includesId(a, id));
}

/** An id as someone typed it. Rental ids are UUIDs, which Pendra writes in lower case. */
export function rentalId(typed: string): string {
  const id = typed.trim();
  return /^[\da-f-]{36}$/i.test(id) ? id.toLowerCase() : id;
}

export function distinctIds(ids: readonly string[]): string[] {
  return ids.filter((id, index) => !includesId(ids.slice(0, index), id));
}
