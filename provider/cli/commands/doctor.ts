import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import { fingerprint } from "../../api/settings";
import { distinct, isObject } from "../../base/collections";
import { attempt, optional, PendraError, unlessFailed } from "../../base/errors";
import { listed } from "../../base/text";
import { cliBackend } from "../../engine/backend";
import { runPulumi } from "../../engine/cli";
import { rentalEntries } from "../../state/entries";
import { type CommandResult, connect } from "../command";
import { checkAssumptions, type Diagnosis } from "../doctor/assumptions";
import { checkBilling } from "../doctor/billing";
import { table } from "../terminal/table";

/** The first engine that hands stack config to a dynamic provider. */
const PASSES_CONFIG_FROM_MINOR = 139;

export async function run(): Promise<CommandResult> {
  const findings = (await Promise.all([checkEngine(), checkApi()])).flat();
  const text = (): string => table(findings, { RESULT: "result", CHECK: "check", DETAIL: "detail" });
  return { json: findings, text, needsPerson: findings.some(({ result }) => result === "fail") };
}

async function checkEngine(): Promise<Diagnosis[]> {
  const version = await attempt(runPulumi(["version"]));
  if (version instanceof PendraError) return [{ check: "engine", result: "fail", detail: version.message }];
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  const isOld = major <= 3 && minor < PASSES_CONFIG_FROM_MINOR;
  const advice = isOld ? " doesn't pass pendra:apiKey to providers, so use PENDRA_API_KEY." : "";
  return [{ check: "engine", result: isOld ? "note" : "ok", detail: version.trim() + advice }];
}

async function checkApi(): Promise<Diagnosis[]> {
  const connection = await attempt(Promise.try(connect));
  if (connection instanceof PendraError)
    return [{ check: "settings", result: "fail", detail: connection.message }];
  const { key, baseUrl } = connection.settings;
  const detail = `${baseUrl}, with the key whose fingerprint is ${fingerprint(key)}`;
  const findings: Diagnosis[] = [{ check: "settings", result: "ok", detail }];

  const read = async <T>(endpoint: endpoints.Endpoint<T>, ifForbidden?: string): Promise<T | undefined> => {
    const reply = await attempt(connection.call(endpoint));
    findings.push(diagnose(endpoint.path, reply, ifForbidden));
    return unlessFailed(reply);
  };
  const catalogue = await read(endpoints.catalogue);
  // Without the catalogue, the same failure would be reported for every endpoint.
  if (!catalogue) return findings;
  const role = "Renting also needs an owner's or operator's key, which no read can confirm.";
  findings.push({ check: "role", result: "note", detail: role });

  const page = { limit: 20, offset: 0 };
  await read(endpoints.models);
  const spend = await read(endpoints.spend);
  const rentals = await read(endpoints.rentals);
  if (await read(endpoints.inflight(), "Deletes won't drain.")) {
    await read(endpoints.usageLogs(page));
    for (const view of ["summary", "daily", "breakdown"] as const) await read(endpoints.usageTotals(view));
  }
  const withoutWorkers = "A lost rental can't be recovered, and models and health won't be confirmed.";
  const workers = await read(endpoints.workerList, withoutWorkers);
  if (workers) {
    await read(endpoints.workerEvents(page));
    await read(endpoints.workerVersion);
    if (workers[0])
      await read(endpoints.workerPower(workers[0].workerId, "1h"), "getWorkerPower won't work.");
  }
  const sample =
    rentals?.find(({ status }) => status === "running") ?? rentals?.find(({ startedAt }) => startedAt);
  if (sample) await read(endpoints.rental(sample.id));
  const placement = sample && (await read(endpoints.placement(sample.id)));

  const stack = await optional(cliBackend.exportStack());
  const claimed = (stack ? rentalEntries(stack) : []).map(({ state }) => state).filter(({ claim }) => claim);
  const assumptions = checkAssumptions({ catalogue, spend, rentals, workers, placement, claimed });
  return [...findings, ...assumptions, checkBilling(rentals ?? [], connection.serverNow())];
}

/** Whether an endpoint's reply fits our schema. `ifForbidden` marks one that can be done without. */
function diagnose(path: string, reply: unknown, ifForbidden?: string): Diagnosis {
  const check = `GET ${path.replace(/\?.*/, "").replace(/^(\/compute\/instances\/|\/workers\/(?=.*\/))[^/]+/, "$1{id}")}`;
  if (ifForbidden && hasStatus(reply, 403))
    return { check, result: "note", detail: `${ifForbidden} ${reply.message}` };
  if (reply instanceof PendraError) return { check, result: "fail", detail: reply.message };
  const unreadable = distinct(unreadableIn(reply));
  const fault = `These fields can't be read, and count as missing: ${listed(unreadable)}.`;
  if (unreadable.length > 0) return { check, result: "fail", detail: fault };
  return {
    check,
    result: "ok",
    detail: `as expected${Array.isArray(reply) ? ` (items: ${reply.length})` : ""}`,
  };
}

/** The dotted paths of the fields that lenient reading gave up on, at any depth. */
function unreadableIn(value: unknown, prefix: string = ""): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => unreadableIn(item, prefix));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([name, field]) =>
    name === "unreadableFields" && Array.isArray(field)
      ? field.map((unreadable) => `${prefix}${String(unreadable)}`)
      : unreadableIn(field, `${prefix}${name}.`),
  );
}
