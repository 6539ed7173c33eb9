import { Activity } from "../base/activity";
import { Context } from "./context";
import { Quotes } from "./rental/quotes";
import { Covers } from "./stopping/cover";
import { Rollouts } from "./stopping/rollout";
import { Waits } from "./wait/waits";

/** One Pulumi operation, as one provider process sees it: the context, and the work that outlasts a single call. */
export class Run extends Context {
  readonly waits: Waits = new Waits(this);
  readonly covers: Covers = new Covers(this);
  readonly rollouts: Rollouts = new Rollouts(this);
  readonly quotes = new Quotes();
  readonly deletes = new Activity(this.clock);
}
