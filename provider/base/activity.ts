import type { Clock } from "./clock";

/** Tracks work of one kind, so that other work can let it finish first. */
export class Activity {
  private running = 0;
  private started = 0;

  constructor(private readonly clock: Clock) {}

  during<T>(work: () => Promise<T>): Promise<T> {
    this.running++;
    this.started++;
    return work().finally(() => this.running--);
  }

  async untilQuietFor(ms: number): Promise<void> {
    for (;;) {
      const [wasIdle, started] = [this.running === 0, this.started];
      await this.clock.sleep(ms);
      if (wasIdle && this.started === started) return;
    }
  }
}
