import { type Clock, SECOND } from "./clock";

/** Settles as `work` does, or rejects with the signal's reason as soon as it aborts. The work itself goes on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Calls that come while `work` runs share its result. */
export function shared<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => (running ??= work().finally(() => (running = undefined)));
}

/** Tracks work of one kind, so that other work can let it finish first. */
export class Activity {
  private running = 0;
  private started = 0;

  during<T>(work: () => Promise<T>): Promise<T> {
    this.running++;
    this.started++;
    return work().finally(() => this.running--);
  }

  async untilQuiet(clock: Clock): Promise<void> {
    for (;;) {
      const [wasIdle, started] = [this.running === 0, this.started];
      await clock.sleep(SECOND);
      if (wasIdle && this.started === started) return;
    }
  }
}
