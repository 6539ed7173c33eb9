import { pick } from "../base/collections";
import type { Declaration } from "../component/declaration";
import type { Drift } from "../rules/drift";
import type { DeclaredGpu, Holding, Phase, RunFacts } from "../rules/view";
import type { RentalState } from "../state/outputs";
import type { OpenOrder } from "../state/snapshot";
import type { Channel } from "./channel";

/** A rental's entry as it will be once this run has applied the program's inputs. */
export type CurrentRental = RentalState & {
  id: string;
  /** What its diff saw, for the `status` output. */
  status?: Drift["status"];
  hasBooted?: boolean;
};

/** A POST that got no answer, and how often an `onError` hook has had the engine try again. */
export type RetriedOrder = OpenOrder & { retries?: number };

/** What only a GPU's own provider knows of it. It may hold secrets. */
interface Page {
  gpu: DeclaredGpu;
  declaration: Declaration;
  rental?: CurrentRental;
  order?: RetriedOrder;
}

const COMPARED: Record<Drift["action"], Phase> = {
  keep: "kept",
  "keep stopped": "stopped",
  expire: "expiring",
  replace: "outdated",
};

/**
 * What this run has been asked and has done. The engine tells a `delete` only of the entry that is going, so this is
 * how it knows of the rest of the program. Each GPU is in one phase, and only these methods move it. A refresh and a
 * destroy call no `check`, and so declare nothing.
 */
export class Journal {
  /** The URN of a scaled fleet's size, if that is 0 and no GPU comes after it. */
  endsProgram?: string;
  /** By the rental's URN. */
  private readonly pages = new Map<string, Page>();
  private readonly waits = new Map<string, Declaration>();
  /** With other providers' GPUs. */
  private readonly gpus = new Map<string, DeclaredGpu>();
  private readonly going = new Set<string>();
  private readonly stopped = new Set<string>();
  private laterAdoptions: string[] = [];
  private change = Promise.withResolvers<void>();

  constructor(private readonly channel: Channel) {
    channel.listen((message) => {
      if (message.kind === "gpu" && !this.pages.has(message.gpu.urn))
        this.gpus.set(message.gpu.urn, message.gpu);
      if (message.kind === "delete") this.going[message.isGoing ? "add" : "delete"](message.token);
    });
  }

  facts(): RunFacts {
    this.channel.catchUp();
    const { going, stopped, laterAdoptions } = this;
    return { gpus: [...this.gpus.values()], going, stopped, laterAdoptions };
  }

  /** Undefined unless this provider has checked the rental with this URN. */
  pageOf(urn: string): Readonly<Page> | undefined {
    return this.pages.get(urn);
  }

  /** Undefined unless the engine has asked about that rental's wait, which `--target` can leave out. */
  waitOf(urn: string): Declaration | undefined {
    return this.waits.get(urn);
  }

  rentalWithId(id: unknown): CurrentRental | undefined {
    return this.pages.values().find(({ rental }) => rental?.id === id)?.rental;
  }

  nextChange(): Promise<void> {
    return this.change.promise;
  }

  /** A rental that is about to be created, also as a replacement, is checked as new. */
  checked(
    urn: string,
    declaration: Declaration,
    facts: Pick<DeclaredGpu, "phase" | "adoptId" | "declaredBy">,
  ): void {
    const { gpu: before, order } = this.pages.get(urn) ?? {};
    const { fleet, options: { deleteBeforeReplace } = {}, laterAdoptions = [] } = declaration;
    const history = { previous: before?.previous, wasOutdated: before?.phase === "outdated" };
    this.laterAdoptions = laterAdoptions;
    this.pages.set(urn, {
      gpu: { urn, fleet, deleteBeforeReplace, ...history, ...facts },
      declaration,
      order,
    });
    this.move(urn, facts.phase);
  }

  waitChecked(urn: string, declaration: Declaration): void {
    this.waits.set(urn, declaration);
    this.wakeAll();
  }

  /** With no action, its diff has yet to hear from Pendra. */
  compared(rental: CurrentRental, action?: Drift["action"], order?: OpenOrder): void {
    const previous = holdingOf(rental);
    const isHidden = rental.secrets.some((name) => name.startsWith("expire"));
    const expiry = isHidden ? {} : pick(rental, "expireAfter", "expireWhenIdle");
    const current = !action || action === "replace" ? undefined : previous;
    const facts = { previous, current, expiry, hasBooted: action === "keep" && rental.hasBooted };
    this.move(rental.rentalUrn, action && COMPARED[action], facts, { rental, order });
  }

  planned(urn: string, plan: Pick<DeclaredGpu, "claim" | "spareId">): void {
    this.move(urn, "planned", plan);
  }

  /** It has its place in a rollout, or its expiry has been dealt with. */
  reached(urn: string, phase: "renting" | "stopped" | "expired" | "kept"): void {
    this.move(urn, phase);
  }

  unanswered(order: RetriedOrder): void {
    this.move(order.urn, "unanswered", {}, { order });
  }

  /** Its create has given it a rental, or its update has left it with these settings. */
  keeps(rental: CurrentRental): void {
    this.move(rental.rentalUrn, "kept", { current: holdingOf(rental) }, { rental, order: undefined });
  }

  waited(urn: string, phase: "waiting" | "ready"): void {
    if (this.pages.get(urn)?.gpu.phase === (phase === "ready" ? "waiting" : "kept")) this.move(urn, phase);
  }

  failed(urn: string): void {
    if (this.pages.get(urn)?.gpu.phase !== "unanswered") this.move(urn, "failed");
  }

  halted(urn: string, haltedBy: string): void {
    this.move(urn, undefined, { haltedBy });
  }

  deleting(token: string, isGoing: boolean): void {
    this.going[isGoing ? "add" : "delete"](token);
    this.channel.send({ kind: "delete", token, isGoing });
  }

  rentalStopped(id: string): void {
    this.stopped.add(id);
    this.wakeAll();
  }

  private move(urn: string, phase?: Phase, facts?: Partial<DeclaredGpu>, own?: Partial<Page>): void {
    const page = this.pages.get(urn);
    if (!page) return;
    const gpu = { ...page.gpu, ...facts, phase: phase ?? page.gpu.phase };
    this.pages.set(urn, { ...page, ...own, gpu });
    this.gpus.set(urn, gpu);
    this.channel.send({ kind: "gpu", gpu });
    this.wakeAll();
  }

  private wakeAll(): void {
    this.change.resolve();
    this.change = Promise.withResolvers();
  }
}

const holdingOf = (rental: CurrentRental): Holding => pick(rental, "id", "token", "adopted");
