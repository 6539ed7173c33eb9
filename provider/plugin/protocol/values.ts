import { containsSecret, containsUnknown, UNKNOWN, unwrapSecrets, wrapSecret } from "../../component/values";

/** What `apply` is to an Output, for a value as the engine sends it: the result is unknown, or secret, if it is. */
export function derive<T>(value: unknown, compute: (known: T) => unknown): unknown {
  const plain = unwrapSecrets(value);
  const result = containsUnknown(plain) ? UNKNOWN : compute(plain as T);
  return containsSecret(value) ? wrapSecret(result) : result;
}
