import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { messageOf, PendraError } from "../base/errors";

const LARGEST_FILE_BYTES = 256 * 2 ** 20;
/** TextDecoder drops a byte order mark, but doesn't choose by it. Its default is UTF-8. */
const ENCODING_BY_MARK: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

export const readJsonFile = (file: string): unknown => requireJson(readTextFile(file), file);

/** Turns the failure of some work on files into an expected one. `action` finishes the sentence "Couldn't …". */
export function couldNot(action: string, error: unknown): PendraError {
  return error instanceof PendraError ? error : new PendraError(`Couldn't ${action}: ${messageOf(error)}.`);
}

/** Reads text as people save it, which from PowerShell is UTF-16 with a byte order mark. */
export function readTextFile(file: string, { fatal = false }: { fatal?: boolean } = {}): string {
  try {
    if (fs.statSync(file).size > LARGEST_FILE_BYTES) throw new Error("it is over 256 MiB");
    const bytes = fs.readFileSync(file);
    return new TextDecoder(ENCODING_BY_MARK[bytes.toString("hex", 0, 2)], { fatal }).decode(bytes);
  } catch (error) {
    throw couldNot(`read ${file}`, error);
  }
}

export function requireJson(text: string, source: string): unknown {
  if (text.trim() === "")
    throw new PendraError(`${source} is empty. The command that wrote it may have failed.`);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the text, which may hold secrets.
    const position = /position \d+/.exec(messageOf(error))?.[0];
    throw new PendraError(
      `${source} isn't valid JSON${position ? ` (at ${position})` : ""}. It may be cut short, have other output ` +
        "mixed in, or be in an encoding other than UTF-8 or UTF-16 with a byte order mark. Save it again.",
    );
  }
}

/**
 * Replaces files, given as paths with their text. Each is written beside its place, and none is moved there until
 * all are on the disk, so a full disk or a kill leaves the old ones as they were.
 */
export function writeWhole(files: Record<string, string>): void {
  const moves: { draft: string; place: string }[] = [];
  try {
    for (const [file, text] of Object.entries(files)) {
      const old = fs.statSync(file, { throwIfNoEntry: false });
      if (old && !old.isFile()) throw new Error("it isn't an ordinary file");
      const place = old ? fs.realpathSync(file) : file;
      const draft = `${place}.${randomUUID().slice(0, 8)}.tmp`;
      moves.push({ draft, place });
      fs.writeFileSync(draft, text, { flush: true, mode: old?.mode });
      if (old && process.getuid?.() === 0) fs.chownSync(draft, old.uid, old.gid);
      if (old) fs.chmodSync(draft, old.mode);
    }
    for (const { draft, place } of moves) fs.renameSync(draft, place);
  } catch (error) {
    for (const { draft } of moves) if (fs.existsSync(draft)) fs.rmSync(draft);
    throw couldNot(`write ${Object.keys(files).join(" and ")}`, error);
  }
}
