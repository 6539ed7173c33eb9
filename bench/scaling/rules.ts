import { MOST_LOG_PAGES } from "../../provider/actions/load";
import { LOG_PAGE_SIZE } from "../../provider/api/paging";
import type { Scale } from "../../provider/component/scale";
import { explainSize, type FleetLoad, LOOK_BACK_MS } from "../../provider/rules/sizing";
import { type Fleet, type Rule, SLOTS, TICK } from "./replay";

/** The provider's own rule, on a timer, seeing what a capped reading of the log would show it. */
export function ourRule(scale: Scale, everySeconds: number = 300): Rule {
  const mostRows = MOST_LOG_PAGES * LOG_PAGE_SIZE;
  let requests: FleetLoad["requests"][number][] = [];
  let logged = 0;
  let size: number | undefined;
  return (fleet) => {
    size ??= fleet.gpus.length;
    // An `up` lasts until its GPUs are ready, and the timer doesn't start another meanwhile.
    if (fleet.now % everySeconds !== 0 || fleet.ready < size) return size;
    const now = fleet.now * 1000;
    for (; logged < fleet.finished; logged++) {
      // Pendra's times are in whole seconds.
      const finishedAt = Math.floor(fleet.finishedAt[logged]!) * 1000;
      requests.push({ finishedAt, durationMs: Math.round(fleet.took[logged]! * 1000) });
    }
    const first = requests.findIndex(({ finishedAt }) => finishedAt >= now - LOOK_BACK_MS);
    requests = first < 0 ? [] : requests.slice(Math.max(first, requests.length - mostRows));
    // Nothing is known of the time before the replay, as of the time before the last page.
    const spanMs = requests.length === mostRows ? now - requests[0]!.finishedAt : Math.min(now, LOOK_BACK_MS);
    const { running, runningForMs, waiting } = fleet;
    const load = { now, size, slots: SLOTS, running, runningForMs, waiting, requests };
    return (size = explainSize(scale, load, spanMs).size);
  };
}

/** Each peer takes ceil(load / target). Its load is in busy slots here, so that one target suits them all. */
interface Peer {
  load: "rate" | "concurrency";
  /** The load is a mean over this long. */
  seconds: number;
  /** Makes the function that delays or damps each change of size. */
  pace(): (wanted: number, size: number, now: number, exact: number) => number;
}

/** Changes the size once another has been wanted, in the same direction, for a while. */
const sustained =
  (up: number, down: number): Peer["pace"] =>
  () => {
    let [direction, since] = [0, 0];
    return (wanted, size, now) => {
      if (Math.sign(wanted - size) !== direction) [direction, since] = [Math.sign(wanted - size), now];
      if (now - since < (direction > 0 ? up : down)) return size;
      direction = 0;
      return wanted;
    };
  };

const afterLastChange: Peer["pace"] = () => {
  let changedAt = -Infinity;
  return (wanted, size, now) => {
    if (wanted === size || now - changedAt < (wanted > size ? 300 : 600)) return size;
    changedAt = now;
    return wanted;
  };
};

const stabilised: Peer["pace"] = () => {
  const recent: number[] = [];
  return (wanted, size, _, exact) => {
    const asked = Math.abs(exact / size - 1) <= 0.1 ? size : wanted;
    if (recent.push(asked) > 300 / PEERS_EVERY) recent.shift();
    return asked > size ? Math.min(asked, Math.max(2 * size, size + 4)) : Math.min(size, Math.max(...recent));
  };
};

const PEERS_EVERY = 20;
export const PEERS: Record<string, Peer> = {
  SkyServe: { load: "rate", seconds: 60, pace: sustained(300, 1200) },
  dstack: { load: "rate", seconds: 60, pace: afterLastChange },
  "Ray Serve": { load: "concurrency", seconds: 30, pace: sustained(30, 600) },
  KubeAI: { load: "concurrency", seconds: 600, pace: sustained(0, 30) },
  "Kubernetes HPA": { load: "concurrency", seconds: TICK, pace: stabilised },
};

export function peerRule(peer: Peer, { min, max, targetUtilisation = 1 }: Scale, meanDuration: number): Rule {
  const pace = peer.pace();
  /** The sum of the load over all the ticks up to each. */
  const sums = [0];
  let size: number | undefined;
  const sumNow = ({ arrived, running, waiting }: Readonly<Fleet>): number =>
    peer.load === "rate" ? (arrived * meanDuration) / TICK : sums.at(-1)! + running + waiting;
  return (fleet) => {
    size ??= fleet.gpus.length;
    sums.push(sumNow(fleet));
    if (fleet.now % PEERS_EVERY !== 0) return size;
    const ticks = Math.min(peer.seconds, fleet.now) / TICK;
    const exact = (sums.at(-1)! - sums.at(-1 - ticks)!) / ticks / SLOTS / targetUtilisation;
    return (size = pace(Math.min(Math.max(Math.ceil(exact), min), max), size, fleet.now, exact));
  };
}
