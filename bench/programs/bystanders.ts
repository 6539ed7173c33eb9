// Added to either program for the fleet benchmark: two resources that note when the engine creates them.
import * as pulumi from "@pulumi/pulumi";

class Marker extends pulumi.dynamic.Resource {
  constructor(name: string, after: pulumi.Input<unknown>) {
    super({ create: () => Promise.resolve({ id: name, outs: { at: Date.now() } }) }, name, { after });
  }
}

export function addBystanders(workerIds: pulumi.Output<string>[]): void {
  new Marker("unrelated", null);
  new Marker("dependent", workerIds[0]);
}
