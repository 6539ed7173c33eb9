import { isObject, mapFields } from "../base/collections";

// How Pulumi's protocol, and a stack's state, mark a value as unknown or as secret.

export type Properties = Record<string, unknown>;

/** What the engine sends, during a preview, in place of a value that isn't known yet. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

const SIGNATURE_KEY = "4dabf18193072939515e22adb298388d";
const SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270";
const OUTPUT_SIGNATURE = "d0e6a833031e9bbcd3f4e8bde6ca49a4";

const isSecret = (value: unknown): value is { value: unknown } =>
  isObject(value) && value[SIGNATURE_KEY] === SECRET_SIGNATURE;

function contains(value: unknown, isSought: (part: unknown) => boolean): boolean {
  if (isSought(value)) return true;
  return typeof value === "object" && Object.values(value ?? {}).some((part) => contains(part, isSought));
}

export const containsUnknown = (value: unknown): boolean => contains(value, (part) => part === UNKNOWN);
export const containsSecret = (value: unknown): boolean => contains(value, isSecret);
export const wrapSecret = (value: unknown): object => ({ [SIGNATURE_KEY]: SECRET_SIGNATURE, value });

/** Marks the named fields as secret. */
export function withSecrets(fields: Properties, names: string[]): Properties {
  return mapFields(fields, (value, name) =>
    value != null && names.includes(name) ? wrapSecret(value) : value,
  );
}

/** The engine can't carry undefined, at any depth. */
export const withoutUndefined = (fields: object): Properties =>
  JSON.parse(JSON.stringify(fields)) as Properties;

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
  if (Array.isArray(value)) return value.map(unwrapSecrets);
  if (isSecret(value)) return unwrapSecrets(value.value);
  return isObject(value) ? mapFields(value, unwrapSecrets) : value;
}

/** What `apply` is to an Output, for a value as the engine sends it: the result is unknown, or secret, if it is. */
export function derive<T>(value: unknown, compute: (known: T) => unknown): unknown {
  const plain = unwrapSecrets(value);
  const result = containsUnknown(plain) ? UNKNOWN : compute(plain as T);
  return containsSecret(value) ? wrapSecret(result) : result;
}
