import type { Clock } from "../base/clock";
import { attempt, orThrow, PendraError } from "../base/errors";
import { parseUrn } from "../component/names";
import type { Backend } from "../engine/backend";
import { PulumiTimeout } from "../engine/cli";
import type { Deployment } from "../engine/deployment";
import { claimedCreates, rentalEntries } from "../state/entries";
import type { RentalState } from "../state/outputs";
import { type Snapshot, type StackState, stackStateOf } from "../state/snapshot";

/** Reads the state of the stack that a provider is working on. */
export class StateReader {
  /** The program gives the name. A destroy has no program, and uses `lookFor`. */
  stack?: string;
  private sought?: { stack?: string; token: string };
  private prefetched?: { stack: string; deployment: Promise<Deployment | PendraError> };
  /** The state as this run first read it. What the run has changed since is in its journal. */
  readonly atStart = this.untilItWorks(() => this.read());
  /** The stack's history, which no other update can add to while this run has the lock. */
  readonly history = this.untilItWorks(() => this.backend.history(this.stack));
  private next?: Promise<Snapshot>;
  private last?: Promise<Snapshot>;

  constructor(
    private readonly backend: Backend,
    private readonly clock: Clock,
  ) {}

  /**
   * Finds the stack by one of its entries. After a `stack rename` or a `state move`, the name that the entry stored
   * may be another stack's, so a state counts only if the entry is in it. Failing that, each of the project's is tried.
   */
  lookFor({ stack, token }: Pick<RentalState, "stack" | "token">, urn?: string): void {
    this.sought ??= { token, stack: urn ? stack?.replace(/[^/]*$/, () => parseUrn(urn).stack) : stack };
  }

  /** Begins to read the stack that a URN names, so that `lookFor` needn't wait if that turns out to be the one. */
  prefetch(urn: string): void {
    const { stack } = parseUrn(urn);
    if (this.stack === undefined && !this.sought)
      this.prefetched ??= { stack, deployment: attempt(this.backend.exportStack(stack)) };
  }

  /** The state from a read that begins after this call. Calls that come during one read share the next. */
  fresh(): Promise<Snapshot> {
    const begin = (): Promise<Snapshot> => ((this.next = undefined), attempt(this.read()));
    return (this.next ??= this.last = Promise.resolve(this.last).then(begin));
  }

  /** Keeps a read's result. A failure is kept only for twice as long as it took, so that a hang holds a run up once. */
  private untilItWorks<T>(read: () => Promise<T>): () => Promise<T | PendraError> {
    let result: Promise<T | PendraError> | undefined;
    let retryAt = Infinity;
    return () => {
      const began = this.clock.now();
      if (result && began < retryAt) return result;
      retryAt = Infinity;
      return (result = attempt(read()).then((value) => {
        if (value instanceof PendraError) retryAt = this.clock.now() + 2 * (this.clock.now() - began);
        return value;
      }));
    };
  }

  private async read(): Promise<StackState> {
    const began = this.clock.now();
    const { stack, backend } = this;
    const deployment = await (stack === undefined ? this.search() : backend.exportStack(stack));
    const history = claimedCreates(deployment).length > 0 ? orThrow(await this.history()) : [];
    return stackStateOf(deployment, history, began);
  }

  private async search(): Promise<Deployment> {
    const { prefetched, sought } = this;
    this.prefetched = undefined;
    let failure: PendraError | undefined;
    for await (const stack of this.stacksToTry(prefetched?.stack, sought?.stack)) {
      const early = prefetched?.stack === stack ? prefetched?.deployment : undefined;
      const deployment = await (early ?? attempt(this.backend.exportStack(stack)));
      if (deployment instanceof PulumiTimeout) throw deployment;
      if (deployment instanceof PendraError) failure ??= deployment;
      else if (rentalEntries(deployment).some(({ token }) => token === sought?.token)) {
        // An empty name stands for the current stack.
        this.stack = stack ?? "";
        return deployment;
      }
    }
    throw failure ?? new PendraError("None of the project's stacks has this GPU's entry.");
  }

  private async *stacksToTry(...likely: (string | undefined)[]): AsyncGenerator<string | undefined> {
    yield* new Set([...likely.filter(Boolean), undefined]);
    yield* await this.backend.listStacks("project");
  }
}
