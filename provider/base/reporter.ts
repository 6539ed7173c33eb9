/** Where a rule tells the user what it is doing. */
export interface Reporter {
  /** Replaces the last progress message. */
  progress(text: string): void;
  info(text: string): void;
  warn(text: string): void;
}

/** Whoever has started a long piece of work: it hears of the progress, and can end any wait. */
export interface Caller {
  report: Reporter;
  signal?: AbortSignal;
}
