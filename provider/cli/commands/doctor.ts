import * as endpoints from "../../api/endpoints";
import { hasStatus } from "../../api/errors";
import { isObject } from "../../api/schemas/lenient";
import { fingerprint } from "../../api/settings";
import { attempt, optional, PendraError } from "../../base/errors";
import { listed } from "../../base/text";
import type { Connection } from "../../core/connection";
import { cliBackend } from "../../engine/backend";
import { pulumi } from "../../engine/cli";
import { rentalEntries } from "../../state/entries";
import { checkAssumptions, type Diagnosis } from "../doctor/assumptions";
import { checkBilling } from "../doctor/billing";
import type { CommandResult } from "../exit-codes";
import { connect } from "../organisation/connect";
import { table } from "../terminal/table";

/** The first engine that hands stack config to a dynamic provider. */
const PASSES_CONFIG_FROM_MINOR = 139;

export async function run(): Promise<CommandResult> {
  const findings = (await Promise.all([checkEngine(), checkApi()])).flat();
  return {
    json: findings,
    text: () =>
      table(findings, {
        RESULT: (row) => row.result,
        CHECK: (row) => row.check,
        DETAIL: (row) => row.detail,
      }),
    needsPerson: findings.some(({ result }) => result === "fail"),
  };
}

async function checkEngine(): Promise<Diagnosis[]> {
  const version = await attempt(pulumi("version"));
  if (version instanceof PendraError) return [{ check: "engine", result: "fail", detail: version.message }];
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  const isOld = major <= 3 && minor < PASSES_CONFIG_FROM_MINOR;
  const advice = isOld ? " doesn't pass pendra:apiKey to providers, so use PENDRA_API_KEY." : "";
  return [{ check: "engine", result: isOld ? "note" : "ok", detail: version.trim() + advice }];
}

async function checkApi(): Promise<Diagnosis[]> {
  const connection = await attempt(Promise.resolve().then(connect));
  if (connection instanceof PendraError)
    return [{ check: "settings", result: "fail", detail: connection.message }];
  const { key, baseUrl } = connection.client.settings;
  const detail = `${baseUrl}, with the key whose fingerprint is ${fingerprint(key)}`;
  const findings: Diagnosis[] = [{ check: "settings", result: "ok", detail }];

  const read = reader(connection, findings);
  const catalogue = await read(endpoints.catalogue);
  // Without the catalogue, the same failure would be reported for every endpoint.
  if (!catalogue) return findings;
  findings.push({
    check: "role",
    result: "note",
    detail: "Renting also needs an owner's or operator's key, which no read can confirm.",
  });

  const page = { limit: 20, offset: 0 };
  await read(endpoints.models);
  const spend = await read(endpoints.spend);
  const rentals = await read(endpoints.rentals);
  if (await read(endpoints.inflight(), "Deletes won't drain.")) {
    await read(endpoints.usageLogs(page));
    for (const view of ["summary", "daily", "breakdown"] as const) await read(endpoints.usageTotals(view));
  }
  const workers = await read(
    endpoints.workerList,
    "A lost rental can't be recovered, and models and health won't be confirmed.",
  );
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
  const replies = { catalogue, spend, rentals, workers, placement, claimed };
  return [
    ...findings,
    ...checkAssumptions(replies),
    checkBilling(rentals ?? [], connection.client.serverNow()),
  ];
}

/** Reads an endpoint and records whether its reply fits our schema. `ifForbidden` marks one that can be done without. */
function reader(
  { client }: Connection,
  findings: Diagnosis[],
): <T>(endpoint: endpoints.Endpoint<T>, ifForbidden?: string) => Promise<T | undefined> {
  return async (endpoint, ifForbidden) => {
    const check = `GET ${endpoint.path.replace(/\?.*/, "").replace(/^(\/compute\/instances\/|\/workers\/(?=.*\/))[^/]+/, "$1{id}")}`;
    const reply = await attempt(client.call(endpoint));
    if (!(reply instanceof PendraError)) {
      const unreadable = [...new Set(unreadableIn(reply))];
      const items = Array.isArray(reply) ? ` (items: ${reply.length})` : "";
      const fault =
        unreadable.length > 0 && `These fields can't be read, and count as missing: ${listed(unreadable)}.`;
      findings.push({ check, result: fault ? "fail" : "ok", detail: fault || `as expected${items}` });
      return reply;
    }
    const isOptional = ifForbidden !== undefined && hasStatus(reply, 403);
    findings.push({
      check,
      result: isOptional ? "note" : "fail",
      detail: isOptional ? `${ifForbidden} ${reply.message}` : reply.message,
    });
    return undefined;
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
