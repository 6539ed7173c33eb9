import type { Placement, Rental } from "../api/schemas/compute";
import type { Reporter } from "../base/reporter";
import { printable } from "../base/text";
import { describeRental } from "../core/rental/summary";
import type { Engine } from "../engine/connection";
import type { RentalState } from "../state/outputs";
import { Redactor } from "../state/secrets";

/** What a run tells the user, with its secrets taken out. */
export class Log {
  readonly secrets = new Redactor();
  private readonly said = new Set<string>();

  constructor(private readonly engine: Engine) {}

  /** Writes in the row of the resource with this URN. */
  at(urn: string): Reporter {
    const at = (level: keyof Reporter) => (text: string) =>
      this.engine.log(level, urn, this.secrets.redact(printable(text)));
    return { progress: at("progress"), info: at("info"), warn: at("warn") };
  }

  /** True the first time that it is asked about a topic, for what would otherwise be said of every GPU. */
  isFirst(topic: string): boolean {
    return !this.said.has(topic) && Boolean(this.said.add(topic));
  }

  warnOnce(urn: string, text: string | undefined, topic: string | undefined = text): void {
    if (text && topic && this.isFirst(topic)) this.at(urn).warn(text);
  }

  /** The lasting record of a rental, for the log of an unattended run. */
  record(
    event: "Ready" | "Stopped",
    { secrets }: Pick<RentalState, "secrets">,
    rental: Rental,
    placement?: Placement,
  ): string {
    this.secrets.learn(secrets, rental, { placement });
    return `${event}: ${describeRental(rental, placement)}`;
  }
}
