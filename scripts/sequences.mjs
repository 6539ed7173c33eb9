// Plays the random sequences of a range of seeds, and prints what they reached and which of them fail.
//
//   node scripts/sequences.mjs --from 1 --count 100000 --processes 2
//   node scripts/sequences.mjs --explain 4711
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const load = createRequire(import.meta.url);
const { values } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    count: { type: "string", default: "5000" },
    processes: { type: "string", default: "1" },
    explain: { type: "string" },
  },
});

if (process.send) {
  // Most errors are injected faults, and taking their stacks is much of the work.
  Error.stackTraceLimit = 0;
  const [{ bundle, seeds }] = await once(process, "message");
  process.send(await load(bundle).playSeeds(seeds), () => process.disconnect());
} else if (values.explain) {
  console.log(await load(await makeBundle()).explain(wholeNumber("explain")));
} else {
  await playRange(wholeNumber("from"), wholeNumber("count"), wholeNumber("processes"));
}

function wholeNumber(option) {
  if (/^[1-9]\d*$/.test(values[option])) return Number(values[option]);
  console.error(`--${option} must be a whole number from 1, not "${values[option]}".`);
  process.exit(2);
}

/** One file runs faster than modules that are compiled one by one, and an edit can't reach a run that has begun. */
async function makeBundle() {
  const folder = join(root, ".engine", `sequences-${process.pid}`);
  mkdirSync(folder, { recursive: true });
  process.on("exit", () => rmSync(folder, { recursive: true }));
  const outfile = join(folder, "seeds.cjs");
  const entryPoints = [join(root, "test/support/sequences/seeds.ts")];
  await build({ entryPoints, outfile, bundle: true, platform: "node", packages: "external" });
  return outfile;
}

async function playRange(from, count, processes) {
  const began = Date.now();
  const bundle = await makeBundle();
  const seeds = Array.from({ length: count }, (_, index) => from + index);
  const playShare = (_, share) =>
    new Promise((resolve, reject) => {
      const execArgv = [...process.execArgv, "--max-semi-space-size=64"];
      const child = fork(import.meta.filename, { execArgv });
      child.on("message", resolve);
      child.on("exit", (code) => code !== 0 && reject(new Error(`A process ended with code ${code}.`)));
      child.send({ bundle, seeds: seeds.filter((seed) => seed % processes === share) });
    });

  const tallies = new Map();
  const failures = new Map();
  for (const result of await Promise.all(Array.from({ length: processes }, playShare))) {
    for (const [what, times] of Object.entries(result.tallies))
      tallies.set(what, (tallies.get(what) ?? 0) + times);
    for (const [why, failed] of Object.entries(result.failures))
      failures.set(why, failed.concat(failures.get(why) ?? []));
  }
  const row = (number, text) => console.log(`${String(number).padStart(8)}  ${text}`);
  for (const [what, times] of [...tallies].sort()) row(times, what);
  for (const [why, failed] of failures)
    row(failed.length, `FAIL: ${why} (seeds ${failed.slice(0, 6).join(", ")})`);
  const passed = count - [...failures.values()].flat().length;
  console.log(`${passed} of ${count} sequences passed, in ${Math.round((Date.now() - began) / 1000)} s.`);
  process.exitCode = passed === count ? 0 : 1;
}
