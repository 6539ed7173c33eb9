import { createInterface } from "node:readline";

/** Asks a question whose default answer is no. */
export async function confirm(question: string): Promise<boolean> {
  const isAgreed = await ask(question);
  if (!isAgreed) console.error("Nothing was changed. To go ahead without being asked, add --yes.");
  return isAgreed;
}

export async function ask(question: string): Promise<boolean> {
  // An earlier question has closed the input, unless a person is at it.
  if (process.stdin.destroyed) return false;
  process.stderr.write(`${question} [y/N] `);
  // With no input at all, the loop ends without a line, and that is a no.
  const lines = createInterface({ input: process.stdin });
  for await (const line of lines) {
    lines.close();
    if (!process.stdin.isTTY) process.stdin.destroy();
    return /^y(es)?$/i.test(line.trim());
  }
  return false;
}
