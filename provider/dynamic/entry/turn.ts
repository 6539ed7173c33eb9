import { Gate, type Place } from "../../component/gate";
import type { EntryKind } from "../../component/names";
import { checkedEntries } from "../host/channel";
import {
  childrenOf,
  currentStack,
  engineOfProgram,
  engineSlots,
  hasTerminated,
  plainErrors,
} from "../internals";
import * as pulumi from "../sdk";

const gates = new WeakMap<object, Gate>();

/** Gives an entry a place at the gate of the stack that is being run. */
export function joinGate(kind: EntryKind, adoptId?: pulumi.Input<string>): Place {
  const options = { isUpdate: !pulumi.isDryRun(), engineSlots: engineSlots() };
  const open = (): Gate => new Gate({ ...options, hasBegun: checkedEntries(engineOfProgram()).has });
  const place = gates.getOrInsertComputed(currentStack(), () => plainErrors(open)).join(kind);
  if (adoptId) pulumi.output(adoptId).apply((id) => (place.adoptId = String(id)));
  return place;
}

/**
 * Settles when it is an entry's turn. An input that waits for this holds the entry back, and adds no edge to the
 * graph. The entry lines up only when nothing else that we can see holds it back.
 */
export async function awaitTurn(
  place: Place,
  urn: string,
  inputs: unknown,
  opts: pulumi.CustomResourceOptions,
  result: pulumi.Output<unknown>,
): Promise<void> {
  if (pulumi.isDryRun()) return;
  const stack = currentStack();
  const { dependsOn, replaceWith, provider, aliases, replacementTrigger } = opts;
  const resources = pulumi.output([dependsOn, replaceWith, provider]).apply(urnsOf);
  await settled(pulumi.output([inputs, aliases, replacementTrigger, resources]));

  return new Promise((begin) => {
    let keepAlive: NodeJS.Timeout | undefined;
    const register = (): Promise<unknown> => {
      // The program must live until the turn can lapse, unless the engine gives up: then outputs never settle.
      keepAlive = setInterval(() => hasTerminated(stack) && clearInterval(keepAlive), 100);
      begin();
      return settled(result);
    };
    void place.turn(urn, register).then(() => clearInterval(keepAlive));
  });
}

/** Unlike `apply`, this also settles when the value stays unknown or its resource has failed. */
const settled = (output: pulumi.Output<unknown>): Promise<unknown> =>
  pulumi.isSecret(output).catch(() => false);

function urnsOf(resources: unknown[]): unknown[] {
  return resources
    .flat(Infinity)
    .filter((resource) => pulumi.Resource.isInstance(resource))
    .map((resource) => [resource.urn, childrenOf(resource).then(urnsOf)]);
}
