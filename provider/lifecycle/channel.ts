import { randomUUID } from "node:crypto";
import { abortable } from "../base/abort";
import { MINUTE, SECOND } from "../base/clock";
import { optional } from "../base/errors";
import { servesNow } from "../core/serving/health";
import type { Peers } from "../engine/peers";
import type { Run } from "./run";

interface Message {
  question?: { id: string; rentalId: string };
  answer?: { id: string; serves: boolean };
}

/** Longer than a look at a GPU that falters. */
const ANSWERED_WITHIN_MS = 3 * MINUTE;

/** Lets one provider of a run ask another whether a GPU serves, since their keys may see different organisations. */
export class PeerLooks {
  private answered?: Set<string>;

  constructor(
    private readonly run: Run,
    private readonly peers: Peers,
  ) {}

  /** No answer counts as no. */
  async servesNow(rentalId: string): Promise<boolean> {
    const { clock, signal } = this.run;
    const id = randomUUID();
    this.peers.publish({ question: { id, rentalId } } satisfies Message);
    for (const giveUpAt = clock.now() + ANSWERED_WITHIN_MS; clock.now() < giveUpAt;) {
      await abortable(clock.sleep(SECOND / 10), signal);
      const answer = this.messages().find(({ answer }) => answer?.id === id)?.answer;
      if (answer) return answer.serves;
    }
    return false;
  }

  /** From now on, answers questions about this provider's GPUs. */
  startAnswering(): void {
    if (this.answered) return;
    const answered = (this.answered = new Set());
    this.peers.watch(() => {
      for (const { question } of this.messages()) {
        if (!question || answered.has(question.id) || !this.isOurs(question.rentalId)) continue;
        answered.add(question.id);
        void optional(servesNow(this.run.connection, question.rentalId, this.run.signal)).then(
          (serves = false) => this.peers.publish({ answer: { id: question.id, serves } } satisfies Message),
        );
      }
    });
  }

  private isOurs(rentalId: string): boolean {
    return [...this.run.rentals.values()].some(({ id }) => id === rentalId);
  }

  private messages(): Message[] {
    return this.peers.read() as Message[];
  }
}
