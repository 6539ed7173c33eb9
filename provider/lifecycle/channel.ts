import { randomUUID } from "node:crypto";
import type { LookTarget } from "../actions/observe";
import { abortable } from "../base/async";
import { type Clock, MINUTE, SECOND } from "../base/clock";
import { optional } from "../base/errors";
import type { Condition, Conditions } from "../core/serving/condition";
import type { Peers } from "../engine/peers";
import type { DeclaredGpu } from "../rules/view";

/** All that the provider processes of one run say to each other. */
export type Message =
  | { kind: "gpu"; gpu: DeclaredGpu }
  | { kind: "delete"; token: string; isGoing: boolean }
  /** Their keys may see different organisations, so only a GPU's own provider can look at it. */
  | { kind: "question"; id: string; gpus: LookTarget[] }
  | { kind: "answer"; id: string; notServing: [string, Condition][] };

/** Longer than a look at a GPU that falters. */
const ANSWERED_WITHIN_MS = 3 * MINUTE;

export class Channel {
  private readonly listeners: ((message: Message) => void)[] = [];
  private readonly answers = new Map<string, Conditions>();
  private look?: (gpus: LookTarget[]) => Promise<Conditions | undefined>;

  constructor(
    private readonly peers: Peers<Message>,
    private readonly clock: Clock,
  ) {
    this.listen((message) => {
      if (message.kind === "answer") this.answers.set(message.id, new Map(message.notServing));
      if (message.kind === "question") void this.answer(message.id, message.gpus);
    });
  }

  readonly send = (message: Message): void => this.peers.publish(message);

  /** The listener is called during `catchUp`. */
  listen(listener: (message: Message) => void): void {
    this.listeners.push(listener);
  }

  catchUp(): void {
    for (const message of this.peers.receive()) for (const listener of this.listeners) listener(message);
  }

  /** Asks the provider of these rentals which of them don't serve. No answer counts as none serving. */
  async findNotServing(gpus: LookTarget[], signal: AbortSignal): Promise<Conditions> {
    const [id, giveUpAt] = [randomUUID(), this.clock.now() + ANSWERED_WITHIN_MS];
    this.send({ kind: "question", id, gpus });
    for (; !this.answers.has(id) && this.clock.now() < giveUpAt; this.catchUp())
      await abortable(this.clock.sleep(SECOND / 10), signal);
    return this.answers.get(id) ?? new Map(gpus.map((gpu) => [gpu.id, "unknown"]));
  }

  /** From now on, answers questions with `look`, which gives undefined for another provider's rentals. */
  answerWith(look: Channel["look"]): void {
    if (!this.look) this.peers.watch(() => this.catchUp());
    this.look = look;
  }

  private async answer(id: string, gpus: LookTarget[]): Promise<void> {
    const found = this.look && (await optional(this.look(gpus)));
    if (found) this.send({ kind: "answer", id, notServing: [...found] });
  }
}
