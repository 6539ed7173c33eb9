import type { StateReader } from "../actions/state-reader";
import type { Environment } from "../api/settings";
import { PendraError } from "../base/errors";
import { hasProgram, type View, viewOf } from "../rules/view";
import type { Snapshot } from "../state/snapshot";
import type { Journal } from "./journal";
import type { Log } from "./log";

const isOn = (value: string | undefined): boolean => /^(1|true)$/i.test(value?.trim() ?? "");

/** Makes a run's views, and decides what follows when its state can't be relied on. */
export class Views {
  constructor(
    private readonly state: StateReader,
    private readonly journal: Journal,
    private readonly log: Log,
    private readonly env: Environment,
  ) {}

  /** The state at the start of the run, and the journal as it is now. */
  async read(): Promise<View> {
    return this.of(await this.state.atStart());
  }

  of(snapshot: Snapshot): View {
    const view = viewOf(snapshot, this.journal.facts());
    return { ...view, stateProblem: this.refusal(view.stateProblem, { isDestroy: !hasProgram(view) }) };
  }

  /** Why this run may not rent, or stop a GPU that may be serving. A destroy always goes on, with a warning. */
  refusal(unreadable: PendraError | undefined, { isDestroy = false } = {}): PendraError | undefined {
    const problem = unreadable
      ? `The stack's state couldn't be read. ${unreadable.message} \`pulumi stack export\` must work in the project's folder.`
      : isOn(this.env.PULUMI_SKIP_CHECKPOINTS) &&
        "PULUMI_SKIP_CHECKPOINTS is on, so a killed run would record no GPU. Unset it.";
    if (!problem) return undefined;
    if (isDestroy || isOn(this.env.PENDRA_UNSAFE_WITHOUT_STATE)) {
      const risk =
        "This run goes on, and may miss a lost rental, another holder of a rental, or the bound of maxSurge.";
      return void this.log.warnOnce("", `${problem} ${risk}`, "state");
    }
    return new PendraError(
      `${problem} Until then nothing is rented, and no GPU that may be serving is stopped. ` +
        "PENDRA_UNSAFE_WITHOUT_STATE=true goes on regardless.",
    );
  }
}
