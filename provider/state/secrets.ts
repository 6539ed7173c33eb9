import type { Declaration } from "../component/declaration";
import { type InputRule, INPUTS } from "./input-table";

const RULES: Record<string, InputRule<unknown, unknown> | undefined> = INPUTS;

/** The names that an entry must keep secret: those that the user marked, and those that would give them away. */
export function secretNames({ secretInputs = [], options }: Declaration, inherited: string[] = []): string[] {
  const marked = [...secretInputs, ...(options?.additionalSecretOutputs ?? [])];
  const revealing = marked.flatMap((name) => RULES[name]?.reveals ?? []);
  return [...new Set([...inherited, ...marked, ...revealing])].sort();
}

/** These are too short to tell from ordinary words, and no message shows their values. An id is never secret. */
const NEVER_HIDDEN = ["generation", "whenStopped", "whenOffline", "status", "id", "adoptId"];

/** Takes the values of a run's secrets out of its messages. Pulumi does that only for secrets in stack config. */
export class Redactor {
  private readonly names = new Set<string>();
  private readonly values = new Set<string>();
  private pattern?: RegExp;

  /** Hides the named fields of each source from now on. */
  learn(names: string[], ...sources: object[]): void {
    for (const name of names.filter((name) => !NEVER_HIDDEN.includes(name))) {
      this.names.add(name);
      for (const source of sources) this.hide((source as Record<string, unknown>)[name]);
    }
  }

  /** An audit record doesn't say whose it is, so if any is secret, all are. */
  learnPlacement(placement: object): void {
    if (this.names.has("placement")) this.hide(placement);
  }

  redact(text: string): string {
    if (this.values.size === 0) return text;
    this.pattern ??= wholeWords([...this.values]);
    return text.replace(this.pattern, "[secret]");
  }

  private hide(value: unknown): void {
    if (typeof value === "object" && value !== null) Object.values(value).forEach((item) => this.hide(item));
    if (typeof value !== "string" || value.trim() === "" || this.values.has(value.trim())) return;
    // No message quotes more than this of any value.
    this.values.add(value.trim().slice(0, 500));
    this.pattern = undefined;
  }
}

function wholeWords(values: string[]): RegExp {
  const escape = (value: string): string => value.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const longestFirst = values.sort((a, b) => b.length - a.length).map(escape);
  return new RegExp(`(?<![\\p{L}\\p{N}])(?:${longestFirst.join("|")})(?![\\p{L}\\p{N}])`, "giu");
}
