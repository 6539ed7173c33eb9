import type { Rental } from "../../api/schemas/compute";
import { SECOND } from "../../base/clock";
import { isUp } from "../rental/status";

const FASTEST_MS = 0.2 * SECOND;
/** Whenever the next step could be the last, so that a surprise is noticed no later than by a flat 5 s. */
const WATCHFUL_MS = 4.5 * SECOND;
/** While a whole download is still to come, and only a failure could be news. */
const RELAXED_MS = 12 * SECOND;
/** Until a boot is this old it may be a short one, where seconds of lag would show. */
const YOUNG_MS = 30 * SECOND;
const YOUNG_AT_MOST_MS = 1.35 * SECOND;

/** The milestones that Pendra documents. Any other phase gets the watchful pace. */
const EARLY_PHASES = ["docker_ready", "pulling_image"];
const LAST_PHASE = "worker_started";

/** Decides when to look at a boot next: seldom while it can't be done, and often when it is about to be. */
export class Schedule {
  private stage = "";
  private stageSince = this.began;
  /** The first sighting of each percentage of the download. */
  private samples: { at: number; percent: number }[] = [];

  constructor(
    private readonly began: number,
    private readonly hasModels: boolean,
  ) {}

  /** Takes in a sighting, and returns how long after it the next should be. */
  delayAfter(rental: Rental, at: number): number {
    const age = at - this.began;
    const ceiling = age < YOUNG_MS ? within(age / 2, FASTEST_MS, YOUNG_AT_MOST_MS) : RELAXED_MS;
    return within(this.byStage(rental, at), FASTEST_MS, ceiling);
  }

  private byStage(rental: Rental, at: number): number {
    const stage = rental.modelDownload ? "download" : isUp(rental) ? "up" : (rental.bootPhase ?? "");
    if (stage !== this.stage) [this.stage, this.stageSince] = [stage, at];
    const inStage = at - this.stageSince;

    if (rental.modelDownload)
      return Math.min(this.byDownload(rental.modelDownload.progressPct ?? 0, at), WATCHFUL_MS);
    // The end is near, but the longer it has been near, the less each look is worth.
    if (stage === "up") return Math.min(inStage / 4, WATCHFUL_MS);
    if (stage === LAST_PHASE && !this.hasModels) return within(inStage / 60, 0.22 * SECOND, WATCHFUL_MS);
    return this.hasModels && EARLY_PHASES.includes(stage) ? RELAXED_MS : WATCHFUL_MS;
  }

  private byDownload(percent: number, at: number): number {
    let latest = this.samples.at(-1);
    if (!latest || percent !== latest.percent) {
      // A fall means that the figure is now of another model.
      if (latest && percent < latest.percent) this.samples = [];
      this.samples.push((latest = { at, percent }));
    }
    const first = this.samples[0] ?? latest;
    if (first === latest) return Math.max((at - latest.at) / 4, 0.5 * SECOND);

    // Err on the early side: take the better of the overall and the recent speed.
    const recent = this.samples.at(-3) ?? first;
    const speed = Math.max(
      ...[first, recent].map((from) => (latest.percent - from.percent) / (latest.at - from.at)),
    );
    const leftMs = (100 - ROUNDING_PERCENT - percent) / speed - (at - latest.at);
    return leftMs > 0 ? leftMs * 0.4 : -leftMs / 25;
  }
}

/** A figure may be rounded down, and was reached some time before it was seen. */
const ROUNDING_PERCENT = 0.5;

function within(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
