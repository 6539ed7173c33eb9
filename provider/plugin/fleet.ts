import { originOf, readBaseUrl } from "../api/settings";
import {
  type FleetOptions,
  type FleetPlan,
  fleetPrice,
  type MemberPrice,
  planFleet,
} from "../component/fleet";
import { containsSecret, type Properties, UNKNOWN, unwrapSecrets, wrapSecret } from "../component/values";
import type { RegisteredGpu } from "./children/register";
import { derive } from "./protocol/values";

export function planMembers(name: string, inputs: Properties, options: FleetOptions): FleetPlan {
  const { count, scale, maxSurge, next } = inputs;
  const sizes = {
    count: unwrapSecrets(count),
    scale: unwrapSecrets(scale),
    maxSurge: unwrapSecrets(maxSurge),
    next: readNext(next),
  };
  return planFleet(name, { ...inputs, ...sizes }, options, {
    append: (value, suffix) => derive(value, (known) => known && `${String(known).trim()}${suffix}`),
    isDeferred: (value) => value === UNKNOWN,
  });
}

/** `next` must be taken apart, so if any of it is secret, each value that goes to a member is. */
function readNext(next: unknown): unknown {
  if (unwrapSecrets(next) === UNKNOWN) return { count: UNKNOWN };
  if (!containsSecret(next)) return next;
  const { count, ...staged } = unwrapSecrets(next) as Properties;
  return {
    count,
    ...Object.fromEntries(Object.entries(staged).map(([name, value]) => [name, wrapSecret(value)])),
  };
}

export function fleetOutputs(gpus: RegisteredGpu[]): Properties {
  const members = gpus.map(({ outputs }) => outputs);
  const inferenceUrl = derive(
    members.map(({ inferenceUrl }) => inferenceUrl),
    ([url]: string[]) => url ?? readBaseUrl(process.env),
  );
  return {
    members,
    size: members.length,
    workerIds: members.map(({ workerId }) => workerId),
    placements: members.map(({ placement }) => placement),
    pricePerHourGbp: derive<MemberPrice[]>(
      members.map(({ status, pricePerHourGbp }) => ({ status, pricePerHourGbp })),
      fleetPrice,
    ),
    inferenceUrl,
    apiOrigin: derive(inferenceUrl, originOf),
  };
}
