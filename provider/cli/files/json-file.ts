import { readFileSync, statSync } from "node:fs";
import { messageOf, PendraError } from "../../base/errors";

const LARGEST_FILE_BYTES = 256 * 2 ** 20;
/** TextDecoder drops a byte order mark, but doesn't choose by it. Its default is UTF-8. */
const ENCODING_BY_MARK: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };

export function readJsonFile(file: string): unknown {
  return parseJson(readTextFile(file), file);
}

/** Reads text as people save it, which from PowerShell is UTF-16 with a byte order mark. */
export function readTextFile(file: string, { fatal = false }: { fatal?: boolean } = {}): string {
  try {
    if (statSync(file).size > LARGEST_FILE_BYTES) throw new Error("it is over 256 MiB");
    const bytes = readFileSync(file);
    return new TextDecoder(ENCODING_BY_MARK[bytes.toString("hex", 0, 2)], { fatal }).decode(bytes);
  } catch (error) {
    throw new PendraError(`Couldn't read ${file}: ${messageOf(error)}.`);
  }
}

export function parseJson(text: string, source: string): unknown {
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
