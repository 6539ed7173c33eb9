import { PendraError } from "../base/errors";
import type { Engine } from "./connection";

const CHECK_EVERY_MS = 500;
/** For the engine to read a reply. If the process ends first, the connection is reset and the reply is lost. */
const LINGER_MS = 200;
const LINGER_AFTER_RENTING_MS = 1000;

export const engineGone = (): PendraError => new PendraError("The Pulumi engine has gone.");

/**
 * Ends a provider's process in good order, when its engine closes it or has gone. Calls that are running are
 * told to end, and get to answer: an engine that loses its provider during a create forgets the order.
 */
export class Shutdown {
  private readonly controller = new AbortController();
  private calls = 0;
  private isExiting = false;
  private lingerUntil = 0;
  readonly signal: AbortSignal = this.controller.signal;

  constructor(engine: Engine) {
    const toldToStop = (signal: string): PendraError =>
      new PendraError(`The provider was told to stop (${signal}).`);
    // The engine closes a provider with one of these. After another signal it may still be reading, so wait for it.
    for (const signal of ["SIGINT", "SIGBREAK"]) process.on(signal, () => this.exit(toldToStop(signal)));
    for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => this.abort(toldToStop(signal)));
    // With its engine gone, a provider's output is a broken pipe.
    for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
    const check = async (): Promise<void> => {
      if (!(await engine.isAlive())) this.exit(engineGone());
    };
    setInterval(() => void check(), CHECK_EVERY_MS).unref();
  }

  /** Ends queues and waits, and leaves the process running. */
  abort(reason: PendraError): void {
    this.controller.abort(reason);
  }

  /** Keeps the process alive while a call runs. One that `rents` may have a rental's id in its reply. */
  async during<T>(call: () => Promise<T>, { rents = false }: { rents?: boolean } = {}): Promise<T> {
    this.calls++;
    try {
      return await call();
    } finally {
      this.calls--;
      const lingerMs = rents ? LINGER_AFTER_RENTING_MS : this.isExiting ? LINGER_MS : 0;
      this.lingerUntil = Math.max(this.lingerUntil, Date.now() + lingerMs);
      if (this.isExiting) this.exitIfIdle();
    }
  }

  private exit(reason: PendraError): void {
    if (this.isExiting) return;
    this.isExiting = true;
    this.abort(reason);
    // Two turns of the event loop send the reply of a call that has only just ended.
    setImmediate(() => setImmediate(() => this.exitIfIdle()));
  }

  private exitIfIdle(): void {
    if (this.calls > 0) return;
    if (Date.now() >= this.lingerUntil) process.exit(0);
    else setTimeout(() => this.exitIfIdle(), this.lingerUntil - Date.now());
  }
}
