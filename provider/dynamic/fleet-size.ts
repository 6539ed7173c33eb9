import { requireSize } from "../component/fleet";
import { SIZE_TYPE } from "../component/names";
import { optionsFor } from "../component/options";
import { reveal } from "./entry/applied-options";
import { type Constructed, declare, deferred, urnFor } from "./entry/declaration";
import { forwarder } from "./host/forwarder";
import { plainErrors } from "./internals";
import * as pulumi from "./sdk";

class FleetSize extends pulumi.CustomResource {
  declare readonly size: pulumi.Output<number>;
}

/** Registers the entry by which the provider sizes a scaled fleet, and then has the members declared. */
export function whenSized<Members>(
  name: string,
  inputs: pulumi.Inputs,
  opts: pulumi.CustomResourceOptions,
  declareMembers: (size: number) => Members,
): Promise<Members> {
  const [constructed, setConstructed] = deferred<Constructed>();
  const __pendra = declare("size", inputs, opts, constructed);
  const props = { ...inputs, size: undefined, __pendra, __provider: forwarder("FleetSize") };
  const resource = new FleetSize(SIZE_TYPE, name, props, optionsFor("size", opts));
  const members = reveal(resource.size).then((size) =>
    plainErrors(() => declareMembers(requireSize(name, size))),
  );
  // Its turn lasts until the members are at the gate, so that no GPU in between is taken for the last.
  const result = pulumi.output(Promise.allSettled([members]).then(() => true));
  setConstructed({ resource, urn: urnFor(SIZE_TYPE, name, opts), result });
  return members;
}
