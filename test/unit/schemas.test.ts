import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Client } from "../../provider/api/client";
import * as endpoints from "../../provider/api/endpoints";
import { readSettings } from "../../provider/api/settings";
import { parseTime } from "../../provider/base/clock";
import { priceBreach } from "../../provider/core/limits/limits";
import { hasEnded, isUp } from "../../provider/core/rental/status";
import { L4 } from "../support/pendra";

const read = (endpoint, body) =>
  new Client(readSettings({ PENDRA_API_KEY: "pdr_sk_test" }), undefined, async () => ({
    status: 200,
    headers: {},
    body: JSON.stringify(body),
  })).callOnce(endpoint);

// Bodies in the shapes that Pendra's pages show, written out here so that they don't depend on the simulator.
const RENTAL = {
  id: "r1",
  gpu_model_id: "gpu_l4_24",
  label: "NVIDIA L4 24GB",
  requested_tier_id: "uk_region",
  tier_label: "UK Hosted",
  status: "provisioning",
  worker_id: "w1",
  models: ["qwen3.5:4b"],
  price_per_hour_gbp: 1.15,
  accrued_cost_gbp: 0,
  hours_billed: 0,
  connected: false,
  started_at: null,
  stopped_at: null,
  created_at: "2026-09-09T14:02:11Z",
  error: null,
  boot_phase: null,
  model_download: { total: 1, completed: 0, progress_pct: 12.5 },
};
const TIER = {
  tier_id: "uk_region",
  label: "UK Hosted",
  rank: 3,
  description: "UK",
  price_per_hour_gbp: 1.15,
  allowed: true,
  available: true,
};
const PAGE = { limit: 1, offset: 0 };
const REQUEST = { model: "qwen3.6:27b", worker_id: "w1", worker_name: "box", request_type: "chat" };

const DOCUMENTED = {
  rentals: [endpoints.rentals, [RENTAL], [{ id: "r1", pricePerHourGbp: 1.15 }]],
  order: [endpoints.rent({ ...L4, name: "n" }), RENTAL, { id: "r1", pricePerHourGbp: 1.15 }],
  rental: [
    endpoints.rental("r1"),
    RENTAL,
    { requestedTierId: "uk_region", modelDownload: { progressPct: 12.5 } },
  ],
  catalogue: [
    endpoints.catalogue,
    [
      {
        gpu_model_id: "gpu_l4_24",
        label: "L4",
        vendor: "NVIDIA",
        model: "L4",
        vram_gb: 24,
        generation: "Ada",
        gpu_count: 1,
        tiers: [TIER],
      },
    ],
    [{ vramGb: 24, tiers: [{ pricePerHourGbp: 1.15 }] }],
  ],
  models: [
    endpoints.models,
    [
      {
        model_id: "q:4B",
        name: "Q",
        publisher: "P",
        parameter_size: "4B",
        default_variant_id: "q:4b",
        variants: [
          { variant_id: "q:4b", label: "Q4", parameter_size: "4B", quantization: "Q4", min_vram_gb: 6 },
        ],
      },
    ],
    [{ defaultVariantId: "q:4b", variants: [{ minVramGb: 6 }] }],
  ],
  spend: [
    endpoints.spend,
    {
      period_start: "2026-09-01T00:00:00Z",
      month_to_date_gbp: 18.4,
      monthly_budget_gbp: 200,
      active_count: 1,
      lines: [
        {
          rental_id: "r1",
          gpu_model_id: "g",
          label: "L4",
          tier_label: "UK",
          status: "running",
          price_per_hour_gbp: 1.15,
          hours: 16,
          cost_gbp: 18.4,
          started_at: "2026-09-08T22:04:02Z",
          stopped_at: null,
        },
      ],
    },
    { monthToDateGbp: 18.4, lines: [{ costGbp: 18.4 }] },
  ],
  inflight: [
    endpoints.inflight(),
    [
      {
        ...REQUEST,
        task_id: "t1",
        started_at: "2026-09-25T10:14:03Z",
        elapsed_ms: 4210,
        tokens_generated: 118,
      },
    ],
    [{ elapsedMs: 4210 }],
  ],
  logs: [
    endpoints.usageLogs(PAGE),
    [
      {
        ...REQUEST,
        id: "l1",
        created_at: "2026-09-25T10:14:07Z",
        status_code: 499,
        error_message: "Client disconnected",
        prompt_tokens: 512,
        completion_tokens: 118,
        total_tokens: 630,
        request_duration_ms: 4380,
        time_to_first_token_ms: 310,
        tokens_per_second: 31.4,
      },
    ],
    [{ timeToFirstTokenMs: 310 }],
  ],
  workers: [
    endpoints.workerList,
    {
      workers: [
        {
          worker_id: "w1",
          worker_name: "box",
          status: "healthy",
          version: "3.104.0",
          models: [{ id: "q" }],
          active_tasks: 1,
          queue_depth: 0,
          max_concurrent: 4,
          last_seen_seconds_ago: 2,
        },
      ],
    },
    [{ lastSeenSecondsAgo: 2, models: [{ id: "q" }] }],
  ],
  events: [
    endpoints.workerEvents(PAGE),
    [
      {
        id: "e1",
        worker_id: "w1",
        worker_name: "box",
        event_type: "disconnected",
        detail: null,
        metadata: { old_value: 1 },
        created_at: "2026-09-25T09:02:44Z",
        transient: false,
        actor: null,
      },
    ],
    [{ eventType: "disconnected", metadata: { old_value: 1 } }],
  ],
  power: [
    endpoints.workerPower("w1", "24h"),
    {
      worker_id: "w1",
      range: "24h",
      resolution_seconds: 300,
      machine: "estimated",
      channels: [
        {
          key: "psu_1",
          scope: "gpu",
          index: 0,
          name: "RTX",
          source: "nvml",
          method: "measured",
          power_limit_w: 350,
        },
      ],
      points: [{ t: "2026-09-25T10:40:00Z", values: { psu_1: 197 } }],
      totals: { energy_kwh: 4.65, avg_w: 194, peak_w: 588, coverage: 0.998 },
    },
    { channels: [{ powerLimitW: 350 }], points: [{ values: { psu_1: 197 } }], totals: { avgW: 194 } },
  ],
  version: [endpoints.workerVersion, { version: "3.104.0" }, { version: "3.104.0" }],
};

const KEPT = ["id", "gpu_model_id", "tier_id", "model_id", "variant_id", "rental_id", "worker_id"];

/** Nulls what isn't an id, uses a new status word, and adds a field to every object. */
function evolved(value, key) {
  if (key === "status") return "hibernating";
  if (Array.isArray(value)) return value.map((item) => (typeof item === "object" ? evolved(item) : item));
  if (typeof value !== "object" || value === null || key === "values")
    return KEPT.includes(key) ? value : null;
  return {
    ...Object.fromEntries(Object.entries(value).map(([name, field]) => [name, evolved(field, name)])),
    brand_new: 1,
  };
}

test.each(Object.entries(DOCUMENTED))(
  "%s parses as documented, and with nulls, new fields and new words",
  async (_, [endpoint, body, expected]) => {
    expect(await read(endpoint, body)).toMatchObject(expected);
    expect([await read(endpoint, evolved(body))].flat()).toMatchObject([{ brandNew: 1 }]);
  },
);

test("the list of rentals may be an array, or an object with one", async () => {
  for (const body of [[RENTAL], { instances: [RENTAL], total: 1 }])
    expect(await read(endpoints.rentals, body)).toMatchObject([{ id: "r1" }]);
  for (const body of [{}, null, { a: [], b: [] }])
    await expect(read(endpoints.rentals, body)).rejects.toThrow("isn't as documented");
});

test("the audit record keeps its own keys", async () => {
  const record = { legal_entity: "X", data_centre: { region_code: "lon" } };
  expect(await read(endpoints.placement("r1"), record)).toEqual(record);
});

test("a 202 with an id is a rental, whatever else is wrong with it", async () => {
  expect(
    await read(endpoints.rent({ ...L4, name: "n" }), { id: "r1", price_per_hour_gbp: "1.15" }),
  ).toMatchObject({ id: "r1" });
});

test("a time with no zone is UTC", () => {
  const times = [
    "2026-09-09T14:02:11",
    "2026-09-09T14:02:11.000",
    "2026-09-09T15:02:11+01:00",
    "2026-09-09T14:02:11Z",
  ];
  expect(times.map(parseTime)).toEqual(Array(4).fill(Date.UTC(2026, 8, 9, 14, 2, 11)));
});

const pathsIn = (value, path = []) =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([key, field]) => [[...path, key], ...pathsIn(field, [...path, key])])
    : [];
const at = (value, path) => path.reduce((inner, key) => inner?.[key], value);
const camel = (name) => name.replace(/_(\w)/g, (_, letter) => letter.toUpperCase());

/** A copy with one field changed. Undefined drops it. */
function changed(body, path, value) {
  const copy = structuredClone(body);
  at(copy, path.slice(0, -1))[path.at(-1)] = value;
  return copy;
}

/** The only fields whose loss can fail a reply. Each of these bodies has one row, so no other is left. */
const NEEDED = {
  rental: ["id", "status"],
  rentals: ["0.id"],
  order: ["id"],
  catalogue: ["0.gpu_model_id"],
  models: ["0.model_id"],
  spend: ["lines", "lines.0.rental_id"],
  workers: ["workers", "workers.0.worker_id"],
};
const ODD = [undefined, null, "", "n/a", -1, true, false, [], [null], {}, { value: 1 }];
const oddValue = fc.jsonValue({ maxDepth: 2 });
const seeded = { seed: 11, numRuns: 40, endOnFailure: true, examples: ODD.map((value) => [value]) };

test.each(Object.entries(DOCUMENTED))(
  "%s survives any one field being changed or dropped, or names the field that it needs",
  async (name, [endpoint, body]) => {
    const usual = await read(endpoint, body);
    // The reply to `workers` wraps its list.
    const resultPath = (path) =>
      path
        .slice(name === "workers" ? 1 : 0)
        .map((key) => (key === "psu_1" || key === "old_value" ? key : camel(key)));
    const leaves = pathsIn(body).filter((path) => typeof at(body, path) !== "object");
    const fields = pathsIn(body).filter((path) => !/^\d+$/.test(path.at(-1)));

    for (const path of fields) {
      const property = fc.property(oddValue, async (value) => {
        const result = await read(endpoint, changed(body, path, value)).catch((error) => error);
        if (NEEDED[name]?.includes(path.join("."))) {
          if (!(result instanceof Error)) return void expect(value ?? undefined).toBeDefined();
          expect(result.name).toMatch(/^(ReplyError|UnreadableRows)$/);
          return void expect(result.message).toMatch(
            path.at(-1) === "workers" ? "workers" : camel(path.at(-1)),
          );
        }
        expect(result).not.toBeInstanceOf(Error);
        // A tier or a variant that has lost its id is left out. Any other field takes only itself away.
        const lost = (
          /(tier|variant)_id/.test(path.at(-1)) && path.length > 2 ? path.slice(0, -1) : path
        ).join(".");
        const others = leaves.filter((leaf) => !`${leaf.join(".")}.`.startsWith(`${lost}.`)).map(resultPath);
        expect(others.map((leaf) => at(result, leaf))).toEqual(others.map((leaf) => at(usual, leaf)));
      });
      await fc.assert(property, seeded);
    }
  },
);

test.each(Object.entries(DOCUMENTED))(
  "%s reads the same with its numbers in strings",
  async (_, [endpoint, body]) => {
    const quote = (key, value) => (typeof value === "number" && key !== "old_value" ? `${value}` : value);
    expect(await read(endpoint, JSON.parse(JSON.stringify(body, quote)))).toEqual(await read(endpoint, body));
  },
);

test("no odd field makes a downloading rental look ready, gone or within its cap", async () => {
  const downloading = { ...RENTAL, status: "running", connected: true };
  for (const field of Object.keys(RENTAL).filter((name) => name !== "id")) {
    const property = fc.property(oddValue, async (value) => {
      // These are no faults: they say that the download is over, or name another price.
      fc.pre(!(field === "model_download" && (value ?? null) === null));
      fc.pre(!(field === "price_per_hour_gbp" && parseFloat(value) >= 0));
      const body = { ...downloading, started_at: RENTAL.created_at, [field]: value };
      const [rental] = await read(endpoints.rentals, [body]);
      expect({ up: isUp(rental), ended: hasEnded(rental) }).toEqual({ up: false, ended: false });
      expect(priceBreach(rental, { maxPricePerHourGbp: 1 })).toContain("maxPricePerHourGbp");
    });
    await fc.assert(property, seeded);
  }
});

test("a row whose status can't be read stays in the list as live, and odd fields are named", async () => {
  const row = { ...RENTAL, status: 7, error: "Slow", stopped_at: RENTAL.created_at, hours_billed: "1,5" };
  const [rental] = await read(endpoints.rentals, [row]);
  expect(rental).toMatchObject({ status: "unknown", hoursBilled: null, unreadableFields: ["hoursBilled"] });
  expect(hasEnded(rental)).toBe(false);
});

test.each(["catalogue", "models", "inflight"])("odd rows don't hide the rest of %s", async (name) => {
  const [endpoint, [row], expected] = DOCUMENTED[name];
  expect(await read(endpoint, [null, "text", row, 3])).toMatchObject(expected);
});
