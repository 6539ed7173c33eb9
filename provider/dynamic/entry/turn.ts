import pLimit from "p-limit";
import { readRentIntervalMs } from "../../api/settings";
import { MINUTE, SECOND } from "../../base/clock";
import { stackName } from "./declaration";
import { childrenOf, currentStack, engineSlots, hasTerminated, isMocked } from "../internals";
import * as pulumi from "../sdk";

/**
 * Hands the engine a stack's entries a few at a time. The engine can't take back a create that it has begun,
 * so with one rental at a time, Ctrl-C or a failure costs at most one more; and since each wait holds one of
 * the engine's slots, limiting those keeps other resources moving.
 *
 * This only saves money and time, so it must never hang a stack. An entry lines up only when nothing that we can
 * see holds it back. A transform can add a dependency that we can't see, so a turn also lapses.
 */
class Gate {
  private readonly limit: pLimit.Limit;
  /** The entries that have been declared and haven't had their turn. */
  private waiting = 0;

  constructor(
    size: number,
    private readonly lapseMs: number,
    /** Whether the provider is at work on an entry, in which case its turn goes on. */
    private readonly hasBegun: (urn: string, since: number) => Promise<boolean>,
  ) {
    this.limit = pLimit(size);
  }

  /** Settles when it is the entry's turn, which lasts until `done` settles. */
  async turn(
    urn: Promise<string>,
    eligible: Promise<unknown>,
    done: () => Promise<unknown>,
  ): Promise<{ isLast: boolean }> {
    const stack = currentStack();
    this.waiting++;
    await eligible;
    const endTurn = await new Promise<() => void>((begin) => void this.limit(() => new Promise<void>(begin)));

    const began = Date.now();
    let lapsesAt = began + this.lapseMs;
    const end = (): void => {
      clearInterval(timer);
      endTurn();
    };
    const lapseUnlessBegun = async (): Promise<void> => {
      lapsesAt = Infinity;
      if (await this.hasBegun(await urn, began)) lapsesAt = Date.now() + this.lapseMs;
      else end();
    };
    // When the engine gives up, outputs never settle, and a timer left running would keep the program alive.
    const timer = setInterval(() => {
      if (hasTerminated(stack)) clearInterval(timer);
      else if (Date.now() >= lapsesAt) void lapseUnlessBegun();
    }, 100);
    void done().then(end);
    return { isLast: --this.waiting === 0 };
  }
}

const gates = new WeakMap<object, { rentals: Gate; waits: Gate }>();

function currentGates(): { rentals: Gate; waits: Gate } {
  const stack = currentStack();
  let found = gates.get(stack);
  if (!found) {
    const name = isMocked() ? "" : stackName();
    found = {
      // Long enough that an ordinary turn never has to look at the state.
      rentals: new Gate(1, 3 * readRentIntervalMs(process.env) + 15 * SECOND, (urn, since) =>
        isBeingCreated(name, urn, since),
      ),
      waits: new Gate(Math.ceil(engineSlots() / 2), 20 * MINUTE, () => Promise.resolve(false)),
    };
    gates.set(stack, found);
  }
  return found;
}

/** The engine records a create as pending just before it calls the provider. */
async function isBeingCreated(stack: string, urn: string, since: number): Promise<boolean> {
  const [{ cliBackend }, { claimOf }] = await Promise.all([
    import("../../engine/deployment"),
    import("../../state/claims"),
  ]);
  const deployment = await cliBackend.exportStack(stack).catch(() => undefined);
  return (deployment?.pendingCreates ?? []).some(
    (pending) => pending.urn === urn && (claimOf(pending.inputs)?.at ?? 0) >= since - SECOND,
  );
}

interface Needs {
  urn: Promise<string>;
  inputs: unknown;
  opts?: pulumi.CustomResourceOptions;
}

/** Settles when it is an entry's turn. An input that waits for it holds the entry back, and adds no edge to the graph. */
export async function awaitTurn(
  line: "rentals" | "waits",
  { urn, inputs, opts = {} }: Needs,
  result: () => pulumi.Output<unknown>,
): Promise<{ isLast: boolean }> {
  if (pulumi.isDryRun()) return { isLast: false };
  const { dependsOn, replaceWith, provider, aliases, replacementTrigger } = opts;
  const resources = pulumi.output([dependsOn, replaceWith, provider]).apply(urnsOf);
  const eligible = settled(pulumi.output([urn, inputs, aliases, replacementTrigger, resources]));
  return currentGates()[line].turn(urn, eligible, () => settled(result()));
}

/** Unlike `apply`, this also settles when the value stays unknown or its resource has failed. */
function settled(output: pulumi.Output<unknown>): Promise<unknown> {
  return pulumi.isSecret(output).catch(() => undefined);
}

function urnsOf(resources: unknown[]): unknown[] {
  return resources
    .flat(Infinity)
    .filter((resource) => pulumi.Resource.isInstance(resource))
    .map((resource) => [resource.urn, childrenOf(resource).then(urnsOf)]);
}
