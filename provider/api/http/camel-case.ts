/** Objects under these names are keyed by data (a power channel, an event's own fields), and stay as sent. */
const KEYED_BY_DATA = new Set(["values", "metadata"]);

/** Renames the snake_case keys of parsed JSON, at every depth. */
export function camelCaseKeys(json: unknown): unknown {
  const names = new Map<string, string>();

  const rename = (key: string): string => {
    let name = names.get(key);
    if (name === undefined) {
      const isSnakeCase = /^[a-z][a-z\d_]*$/.test(key);
      name = isSnakeCase ? key.replace(/_([a-z\d])/g, (_, letter: string) => letter.toUpperCase()) : key;
      names.set(key, name);
    }
    return name;
  };

  const visit = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(visit);
    const renamed: Record<string, unknown> = {};
    for (const key in value) {
      const field = (value as Record<string, unknown>)[key];
      if (key !== "__proto__") renamed[rename(key)] = KEYED_BY_DATA.has(key) ? field : visit(field);
    }
    return renamed;
  };

  return visit(json);
}
