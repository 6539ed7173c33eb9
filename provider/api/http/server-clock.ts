import { SECOND } from "../../base/clock";

/** Bounds on how far Pendra's clock is from ours. Each Date header, though whole seconds, narrows them. */
export class ServerClock {
  private least = -Infinity;
  private most = Infinity;

  observe(date: string | undefined, sentAt: number, answeredAt: number): void {
    const stamped = Date.parse(date ?? "");
    if (Number.isNaN(stamped)) return;
    const least = stamped - answeredAt;
    const most = stamped + SECOND - sentAt;
    // Bounds that disagree mean that a clock was stepped, or that a server caches the header. Keeping both
    // would be too sure of either, so start again from this reply.
    const agrees = least <= this.most && most >= this.least;
    this.least = agrees ? Math.max(this.least, least) : least;
    this.most = agrees ? Math.min(this.most, most) : most;
  }

  /** The earliest that Pendra's clock can have read at one of our instants. */
  earliest(localTime: number): number {
    return localTime + (Number.isFinite(this.least) ? this.least : 0);
  }

  /** The latest that Pendra's clock can have read at one of our instants. */
  latest(localTime: number): number {
    return localTime + (Number.isFinite(this.most) ? this.most : 0);
  }
}
