import { play } from "./play";
import { scenarioOf, simplifications } from "./scenarios";

const ignore = () => undefined;

/** Plays the sequence of each seed. It returns how often each hard case was reached, and the seeds that fail, by cause. */
export async function playSeeds(seeds) {
  const tallies = {};
  const failures = {};
  const count = (what) => void (tallies[what] = (tallies[what] ?? 0) + 1);
  for (const seed of seeds)
    await play(await scenarioOf(seed), count).catch(({ message }) => (failures[message] ??= []).push(seed));
  return { tallies, failures };
}

/** Shrinks a seed's sequence for as long as it fails for the same cause, and returns the story of that one. */
export async function explain(seed) {
  const causeOf = (sample, trace) => play(sample, ignore, trace).catch((error) => error);
  let smallest = await scenarioOf(seed);
  const cause = (await causeOf(smallest))?.message;
  for (let hasShrunk = Boolean(cause); hasShrunk;) {
    hasShrunk = false;
    for (let index = 0, simpler; (simpler = simplifications(smallest)[index]);)
      if ((await causeOf(simpler))?.message === cause) [smallest, hasShrunk] = [simpler, true];
      else index++;
  }

  const lines = [JSON.stringify(smallest)];
  const error = await causeOf(smallest, (line) => lines.push(line));
  const names = new Map();
  const shorten = (id) => names.get(id) ?? names.set(id, `#${names.size + 1}`).get(id);
  return [...lines, error?.stack ?? "It passes."].join("\n").replace(/\w{8}(-\w{4}){3}-\w{12}/g, shorten);
}
