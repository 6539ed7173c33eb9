import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { lock } from "proper-lockfile";
import { PendraError } from "../../base/errors";
import { couldNot, readTextFile, writeWhole } from "../files";
import { Ledger, type Line, parseLedger } from "./format";

/** A killed writer's lock lapses after this long. It must outlast the merge of the largest file, which blocks its renewal. */
const STALE_MS = 30_000;
const RETRY_MS = 100;

export function readLedger(file: string): Ledger {
  if (!existsSync(file)) return new Ledger();
  const text = readTextFile(file);
  // Bytes that aren't text decode to this character, and writing that back would lose them.
  const suspect = text.indexOf("\ufffd");
  try {
    if (suspect >= 0) readTextFile(file, { fatal: true });
  } catch {
    const line = `Line ${text.slice(0, suspect).split("\n").length} of ${file}`;
    throw new PendraError(
      `${line} has bytes that aren't text in its encoding, so the file was left as it is. Save it as UTF-8.`,
    );
  }
  return parseLedger(text, file);
}

/** Reads the file again under a lock, and replaces it in one step, so that another writer or a kill loses nothing. */
export async function mergeIntoFile(file: string, lines: Line[]): Promise<Ledger> {
  try {
    mkdirSync(dirname(file), { recursive: true });
    // The lock goes by the real path, which only a file that exists has.
    writeFileSync(file, "", { flag: "a" });
    const retries = { retries: (2 * STALE_MS) / RETRY_MS, minTimeout: RETRY_MS, maxTimeout: RETRY_MS };
    const unlock = await lock(file, { stale: STALE_MS, retries });
    try {
      const ledger = readLedger(file);
      if (ledger.isForeign(lines)) {
        throw new PendraError(
          `${file} was left as it is, since it seems to be another organisation's: this key knows none of its rentals. ` +
            "Check PENDRA_API_KEY. If it is the same organisation, merge into a new file, and add that file's lines to this one.",
        );
      }
      if (ledger.merge(lines)) writeWhole({ [file]: ledger.toString() });
      return ledger;
    } finally {
      await unlock();
    }
  } catch (error) {
    throw couldNot(`write ${file}`, error);
  }
}
