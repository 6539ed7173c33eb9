import { type EnforcementLevel, PolicyPack } from "@pulumi/policy";
import { pendraPolicies, PendraPolicyOptions } from "./policies";

export { pendraPolicies, type PendraPolicyOptions };

export interface PendraPolicyPackOptions extends PendraPolicyOptions {
  /** The default is `"mandatory"`, by which a violation stops the deployment. */
  enforcementLevel?: EnforcementLevel;
}

/** Serves Pendra's policies as a pack. Call it from the program of a policy pack's folder. */
export function pendraPolicyPack({
  enforcementLevel = "mandatory",
  ...options
}: PendraPolicyPackOptions = {}): PolicyPack {
  return new PolicyPack("pendra", { enforcementLevel, policies: pendraPolicies(options) });
}
