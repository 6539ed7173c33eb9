import { type EnforcementLevel, PolicyPack } from "@pulumi/policy";
import { pendraPolicies, type PendraPolicyOptions } from "./policies";

export { pendraPolicies, type PendraPolicyOptions };

export interface PendraPolicyPackOptions extends PendraPolicyOptions {
  /** The default is `"mandatory"`, by which a violation stops the deployment. */
  enforcementLevel?: EnforcementLevel;
}

/** Serves Pendra's policies as a pack. Call it from the program of a policy pack's folder. */
export function pendraPolicyPack(options: PendraPolicyPackOptions = {}): PolicyPack {
  const { enforcementLevel = "mandatory", ...limits } = options;
  return new PolicyPack("pendra", { enforcementLevel, policies: pendraPolicies(limits) });
}
