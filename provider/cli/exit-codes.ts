/** A pipeline must be able to tell "there is an orphan" from "I couldn't look". */
export const EXIT = { ok: 0, finding: 1, error: 2 } as const;
