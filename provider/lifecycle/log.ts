import type { Placement, Rental } from "../api/schemas/compute";
import { describePrice } from "../base/money";
import type { Reporter } from "../base/reporter";
import { listed, printable } from "../base/text";
import { describePlacement } from "../core/limits/limits";
import type { Engine } from "../engine/connection";
import type { RentalState } from "../state/outputs";
import { Redactor } from "../state/secrets";

/** What a run tells the user, with its secrets taken out. Each message goes in the row of the resource with its URN. */
export class Log {
  readonly secrets = new Redactor();
  private readonly said = new Set<string>();

  constructor(private readonly engine: Pick<Engine, "log">) {}

  readonly clean = (text: string): string => this.secrets.redact(printable(text));
  readonly info = (urn: string, text: string): void => this.engine.log("info", urn, this.clean(text));
  readonly warn = (urn: string, text: string): void => this.engine.log("warn", urn, this.clean(text));

  at(urn: string): Reporter {
    const at = (level: keyof Reporter) => (text: string) => this.engine.log(level, urn, this.clean(text));
    return { progress: at("progress"), info: at("info"), warn: at("warn") };
  }

  /** True the first time that it is asked about a topic, for what would otherwise be said of every GPU. */
  isFirst(topic: string): boolean {
    return !this.said.has(topic) && Boolean(this.said.add(topic));
  }

  warnOnce(urn: string, text: string | undefined, topic: string | undefined = text): void {
    if (text && topic && this.isFirst(topic)) this.warn(urn, text);
  }

  /** A rental in one line, for the log of an unattended run. Its placement is for when the state is about to lose that. */
  describe({ secrets }: Pick<RentalState, "secrets">, rental: Rental, placement?: Placement): string {
    const { id, models, gpuModelId, requestedTierId, pricePerHourGbp } = rental;
    this.secrets.learn(secrets, rental, { placement });
    const where = placement
      ? `, placed at ${describePlacement(placement).slice(0, 1000)}`
      : ` in ${requestedTierId} at ${describePrice(pricePerHourGbp)}`;
    return `${models?.length ? `${listed(models)} on ` : ""}${gpuModelId}${where} (rental ${id}).`;
  }
}
