// How Pulumi's protocol, and a stack's state, mark a value as unknown or as secret.

export type Properties = Record<string, unknown>;

/** What the engine sends, during a preview, in place of a value that isn't known yet. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function containsUnknown(value: unknown): boolean {
  return (
    value === UNKNOWN ||
    (typeof value === "object" && value !== null && Object.values(value).some(containsUnknown))
  );
}

const SIGNATURE_KEY = "4dabf18193072939515e22adb298388d";
const SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270";
const OUTPUT_SIGNATURE = "d0e6a833031e9bbcd3f4e8bde6ca49a4";

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null;

export function wrapSecret(value: unknown): object {
  return { [SIGNATURE_KEY]: SECRET_SIGNATURE, value };
}

export function containsSecret(value: unknown): boolean {
  return (
    isObject(value) &&
    (value[SIGNATURE_KEY] === SECRET_SIGNATURE || Object.values(value).some(containsSecret))
  );
}

/** The value itself if all of it is known and none of it is secret, and otherwise `UNKNOWN`. */
export function plainOrUnknown(value: unknown): unknown {
  const plain: unknown = JSON.parse(JSON.stringify(value), (_, part: unknown) => {
    if (!isObject(part) || !(SIGNATURE_KEY in part)) return part;
    const isPlainOutput = part[SIGNATURE_KEY] === OUTPUT_SIGNATURE && !part.secret && "value" in part;
    return isPlainOutput ? part.value : UNKNOWN;
  });
  return containsUnknown(plain) ? UNKNOWN : plain;
}

/** The value with every secret in it unwrapped. */
export function unwrapSecrets(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (Array.isArray(value)) return value.map(unwrapSecrets);
  if (value[SIGNATURE_KEY] === SECRET_SIGNATURE) return unwrapSecrets(value.value);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, unwrapSecrets(field)]));
}
