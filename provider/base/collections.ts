export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const distinct = <T>(items: Iterable<T>): T[] => [...new Set(items)];

export function mapFields<T, U>(
  object: Record<string, T>,
  map: (value: T, name: string) => U,
): Record<string, U> {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, map(value, name)]));
}

export function filterFields<T extends object>(
  object: T,
  keeps: (name: string, value: unknown) => boolean,
): T {
  return Object.fromEntries(Object.entries(object).filter(([name, value]) => keeps(name, value))) as T;
}

export const omitNullish = <T extends object>(object: T): T =>
  filterFields(object, (_, value) => value != null);

export function pick<T, Name extends keyof T>(object: T, ...names: Name[]): Pick<T, Name> {
  return Object.fromEntries(names.map((name) => [name, object[name]])) as Pick<T, Name>;
}
