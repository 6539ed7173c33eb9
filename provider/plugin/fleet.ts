import { originOf, readBaseUrl } from "../api/settings";
import { mapFields, pick } from "../base/collections";
import { type FleetOptions, type FleetPlan, fleetPrice, planFleet } from "../component/fleet";
import {
  containsSecret,
  derive,
  type Properties,
  UNKNOWN,
  unwrapSecrets,
  wrapSecret,
} from "../component/values";

export function planMembers(name: string, inputs: Properties, options: FleetOptions): FleetPlan {
  const sizes = mapFields(pick(inputs, "count", "scale", "maxSurge"), unwrapSecrets);
  const values = { derive, isDeferred: (value: unknown) => value === UNKNOWN };
  return planFleet(name, { ...inputs, ...sizes, next: readNext(inputs.next) }, options, values);
}

/** `next` must be taken apart, so if any of it is secret, each value that goes to a member is. */
function readNext(next: unknown): unknown {
  if (unwrapSecrets(next) === UNKNOWN) return { count: UNKNOWN };
  if (!containsSecret(next)) return next;
  const { count, ...staged } = unwrapSecrets(next) as Properties;
  return { count, ...mapFields(staged, wrapSecret) };
}

export function fleetOutputs(members: Properties[]): Properties {
  const each = (output: string): unknown[] => members.map((member) => member[output]);
  const inferenceUrl = derive(each("inferenceUrl"), ([url]: string[]) => url ?? readBaseUrl(process.env));
  const prices = members.map((member) => pick(member, "status", "pricePerHourGbp"));
  return {
    members,
    size: members.length,
    workerIds: each("workerId"),
    placements: each("placement"),
    pricePerHourGbp: derive(prices, fleetPrice),
    inferenceUrl,
    apiOrigin: derive(inferenceUrl, originOf),
  };
}
