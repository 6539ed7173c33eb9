/** Objects under these names are keyed by data (a power channel, an event's own fields), and stay as sent. */
const KEYED_BY_DATA = new Set(["values", "metadata"]);

function camelCase(key: string): string {
  const isSnakeCase = /^[a-z][a-z\d_]*$/.test(key);
  return isSnakeCase ? key.replace(/_([a-z\d])/g, (_, letter: string) => letter.toUpperCase()) : key;
}

/** Renames the snake_case keys of parsed JSON, at every depth. */
export function camelCaseKeys(json: unknown): unknown {
  const names = new Map<string, string>();

  const visit = (value: unknown): unknown => {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(visit);
    const renamed: Record<string, unknown> = {};
    for (const key in value) {
      const field = (value as Record<string, unknown>)[key];
      if (key !== "__proto__")
        renamed[names.getOrInsertComputed(key, camelCase)] = KEYED_BY_DATA.has(key) ? field : visit(field);
    }
    return renamed;
  };

  return visit(json);
}
