import { attempt, PendraError } from "../base/errors";
import { parseUrn } from "../component/names";
import type { Backend, Deployment, Update } from "../engine/deployment";
import { type PendingOrder, pendingOrders, rentalEntries, type RentalEntry } from "../state/entries";
import type { RentalState } from "../state/outputs";

export interface StackAtStart {
  rentals: RentalEntry[];
  /** What earlier runs left pending. */
  orders: PendingOrder[];
}

/** A run's view of its own stack's state. If that can't be read, it says so, and the run goes on without it. */
export class StackReader {
  /** The program gives the name. A destroy has no program, and uses `findBy`. */
  name?: string;
  private clue?: { name?: string; token: string };
  private guess?: { name: string; deployment: Promise<Deployment | PendraError> };
  private first?: Promise<StackAtStart>;
  private last?: { deployment: Promise<Deployment>; rentals: Promise<RentalEntry[]>; isStale: boolean };

  constructor(
    private readonly backend: Backend,
    private readonly startedAt: number,
    /** The export also shows what this run has begun. */
    private readonly isOwnClaim: (claim: string) => boolean,
    private readonly onFailure: (error: PendraError) => void,
  ) {}

  /**
   * Finds the stack by one of its entries. After a `stack rename` or a `state move`, the name that the entry stored
   * may be another stack's, so a state counts only if the entry is in it. Failing that, each of the project's is tried.
   */
  findBy({ stack, token }: Pick<RentalState, "stack" | "token">, urn?: string): void {
    const name = urn ? stack?.replace(/[^/]*$/, () => parseUrn(urn).stack) : stack;
    this.clue ??= { name, token };
  }

  /** Begins to read the stack that a URN names, so that `findBy` needn't wait if that turns out to be the one. */
  prefetch(urn: string): void {
    const { stack: name } = parseUrn(urn);
    if (!this.name && !this.last)
      this.guess ??= { name, deployment: attempt(this.backend.exportStack(name)) };
  }

  /** Read once a run. */
  atStart(): Promise<StackAtStart> {
    return (this.first ??= this.readAtStart());
  }

  /** The rentals' entries as they were last read. What this run has changed since is in its `Entries`. */
  rentals(): Promise<RentalEntry[]> {
    return this.read().rentals;
  }

  /** The same, read again if the engine may have renamed an entry since. */
  currentRentals(): Promise<RentalEntry[]> {
    if (this.last?.isStale) this.last = undefined;
    return this.rentals();
  }

  markStale(): void {
    if (this.last) this.last.isStale = true;
  }

  private read(): NonNullable<StackReader["last"]> {
    if (this.last) return this.last;
    const deployment = this.export();
    return (this.last = { deployment, rentals: deployment.then(rentalEntries), isStale: false });
  }

  private async readAtStart(): Promise<StackAtStart> {
    const deployment = await this.read().deployment;
    const rentals = rentalEntries(deployment);
    const orders = (history: Update[]): PendingOrder[] =>
      pendingOrders(deployment, history, this.startedAt).filter(({ claim }) => !this.isOwnClaim(claim));
    if (orders([]).length === 0) return { rentals, orders: [] };

    const history = await attempt(this.backend.history(this.name));
    if (!(history instanceof PendraError)) return { rentals, orders: orders(history) };
    // Without the history, none can be shown not to be spent.
    this.onFailure(history);
    return { rentals, orders: [] };
  }

  private async export(): Promise<Deployment> {
    const deployment = await attempt(this.name ? this.backend.exportStack(this.name) : this.search());
    if (!(deployment instanceof PendraError)) return deployment;
    this.onFailure(deployment);
    return { resources: [], pendingCreates: [] };
  }

  private async search(): Promise<Deployment> {
    const { guess, clue } = this;
    let failure: PendraError | undefined;
    for await (const name of this.namesToTry()) {
      const deployment = await (guess && name === guess.name
        ? guess.deployment
        : attempt(this.backend.exportStack(name)));
      if (deployment instanceof PendraError) failure ??= deployment;
      else if (rentalEntries(deployment).some(({ state }) => state.token === clue?.token)) {
        this.name = name;
        return deployment;
      }
    }
    throw failure ?? new PendraError("None of the project's stacks has this GPU's entry.");
  }

  private async *namesToTry(): AsyncGenerator<string | undefined> {
    const likely = [this.guess?.name, this.clue?.name].filter((name) => name !== undefined);
    // With no name, the current stack is read.
    yield* new Set([...likely, undefined]);
    yield* await this.backend.listStacks("project");
  }
}
