import { randomUUID } from "node:crypto";
import { abortable } from "../base/abort";
import { type Clock, MINUTE, SECOND } from "../base/clock";
import { optional } from "../base/errors";
import type { Condition } from "../core/serving/condition";
import type { Peers } from "../engine/peers";
import type { Conditions } from "../rules/rollout";
import type { DeclaredGpu } from "../rules/view";

/** All that the provider processes of one run say to each other. */
export type Message =
  | { kind: "gpu"; gpu: DeclaredGpu }
  | { kind: "delete"; token: string; isGoing: boolean }
  /** Their keys may see different organisations, so only a GPU's own provider can look at it. */
  | { kind: "question"; id: string; rentalIds: string[] }
  | { kind: "answer"; id: string; notServing: [string, Condition][] };

/** Longer than a look at a GPU that falters. */
const ANSWERED_WITHIN_MS = 3 * MINUTE;

export class Channel {
  private readonly listeners = new Set<(message: Message) => void>();
  private isAnswering = false;

  constructor(
    private readonly peers: Peers<Message>,
    private readonly clock: Clock,
  ) {}

  send(message: Message): void {
    this.peers.publish(message);
  }

  /** The listener is called during `catchUp`. Returns the way to remove it. */
  listen(listener: (message: Message) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  catchUp(): void {
    for (const message of this.peers.receive()) for (const listener of this.listeners) listener(message);
  }

  /** Asks the provider of these rentals which of them don't serve. No answer counts as none serving. */
  async findNotServing(rentalIds: string[], signal: AbortSignal): Promise<Conditions> {
    const { clock } = this;
    const id = randomUUID();
    let answer: Conditions | undefined;
    const stopListening = this.listen((message) => {
      if (message.kind === "answer" && message.id === id) answer = new Map(message.notServing);
    });
    this.send({ kind: "question", id, rentalIds });
    for (const giveUpAt = clock.now() + ANSWERED_WITHIN_MS; !answer && clock.now() < giveUpAt; this.catchUp())
      await abortable(clock.sleep(SECOND / 10), signal);
    stopListening();
    return answer ?? new Map(rentalIds.map((rentalId) => [rentalId, "unknown"]));
  }

  /** From now on, answers questions with `look`, which gives undefined for another provider's rentals. */
  answerWith(look: (rentalIds: string[]) => Promise<Conditions | undefined>): void {
    if (this.isAnswering) return;
    this.isAnswering = true;
    this.listen((message) => {
      if (message.kind !== "question") return;
      void optional(look(message.rentalIds)).then(
        (found) => found && this.send({ kind: "answer", id: message.id, notServing: [...found] }),
      );
    });
    this.peers.watch(() => this.catchUp());
  }
}
