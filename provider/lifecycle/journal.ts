import type { Identity } from "../api/client";
import { includesId } from "../base/ids";
import type { Expiry } from "../actions/expiry";
import type { Peers } from "../engine/peers";

export interface Holding {
  id: string;
  token: string;
  adopted: boolean;
  seenBy: Identity;
}

/** What this run has learnt of one GPU that the program wants. It holds no secret, since it is shared by file. */
export interface Gpu {
  /** Of the rental's entry. */
  urn: string;
  deleteBeforeReplace?: boolean;
  /** The key of its provider, during an update. */
  declaredBy?: Identity;
  /** The entry that the state had for it, if the engine showed us that. */
  previous?: Holding;
  /** It was checked as new, and hasn't been created yet. */
  planned?: { adoptId?: string };
  claim?: string;
  created?: Holding;
  /** This run has begun to wait for it. */
  wait?: "running" | "passed";
  /** The engine has asked about its wait's entry, which `--target` can leave out. */
  waitIsDeclared?: boolean;
  /** Its rental has stopped or is about to, and is kept so. This is the expiry that it has, unless that is secret. */
  stoppedUnder?: Expiry;
  /** It has expired, and was left running for another entry that holds it. */
  expired?: boolean;
  /** The last call for it failed. */
  failed?: boolean;
}

type Message = { gpu: Gpu } | { released: string };

/** The entry that the state has for a GPU at present. */
export const holdingOf = ({ created, previous }: Gpu): Holding | undefined => created ?? previous;

/**
 * What all the provider processes of this run know of the program's GPUs. `delete` is told only of the entry
 * that is going, and needs these to know whether its GPU has a successor, or another owner.
 */
export class Entries {
  private readonly own = new Map<string, Gpu>();
  /** From the latest declaration. */
  laterAdoptions: string[] = [];
  private readonly released = new Set<string>();

  constructor(private readonly peers: Peers) {}

  /** Undefined during a refresh or a destroy, which call no `check`. */
  get(urn: string): Gpu | undefined {
    return this.own.get(urn);
  }

  record(urn: string, facts: Partial<Gpu>): void {
    const gpu = { ...this.own.get(urn), ...facts, urn };
    this.own.set(urn, gpu);
    this.peers.publish({ gpu } satisfies Message);
  }

  all(): Gpu[] {
    const theirs = this.messages().flatMap((message) => ("gpu" in message ? [message.gpu] : []));
    return [...new Map([...theirs, ...this.own.values()].map((gpu) => [gpu.urn, gpu])).values()];
  }

  /** Notes that an entry is going and leaves its rental to another, so that the last of them stops it. */
  release(token: string): void {
    this.released.add(token);
    this.peers.publish({ released: token } satisfies Message);
  }

  hasReleased(token: string): boolean {
    return (
      this.released.has(token) ||
      this.messages().some((message) => "released" in message && message.released === token)
    );
  }

  /** Whether an entry that the program wants has this rental, or will have. Those with the `ignored` tokens don't count. */
  otherHolder(id: string, ignored: (string | undefined)[] = []): "staying" | "adopting" | undefined {
    const gpus = this.all();
    const stays = ({ planned, created, previous }: Gpu): boolean => {
      const holding = created ?? (planned ? undefined : previous);
      return holding?.id === id && !ignored.includes(holding.token);
    };
    if (gpus.some(stays)) return "staying";
    const adoptions = [...gpus.flatMap(({ planned }) => planned?.adoptId ?? []), ...this.laterAdoptions];
    return includesId(adoptions, id) ? "adopting" : undefined;
  }

  private messages(): Message[] {
    return this.peers.read() as Message[];
  }
}
