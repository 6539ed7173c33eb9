import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { messageOf, PendraError } from "../../base/errors";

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
    throw new PendraError(`Couldn't write ${Object.keys(files).join(" and ")}: ${messageOf(error)}.`);
  }
}
