import { readSettings } from "../provider/api/settings";
import { attempt } from "../provider/base/errors";
import { Connection } from "../provider/core/connection";
import { Wait } from "../provider/core/serving/wait";
import { inMemoryTransport } from "../provider/testing/in-memory";
import { SimulatedPendra } from "../provider/testing/simulator/pendra";
import type { Boot } from "../provider/testing/simulator/rental";
import { SIMULATOR_KEY } from "../provider/testing/simulator/world";
import * as endpoints from "../provider/api/endpoints";
import { seededRandom, VirtualClock } from "../scripts/virtual-clock";
import { FAILING, type Family, UNUSUAL, USUAL } from "./boots";
import { mean, printTable, seconds } from "./report";

const BOOTS = 1000;
const ROUND_TRIP_MS = 50;
const SEED = Number(process.env.SEED ?? 1);

/** Seconds to wait before each poll. These replay the tools' schedules; the tools themselves aren't run. */
const SCHEDULES: Record<string, (poll: number) => number> = {
  "Flat 1 s (SkyPilot on Lambda)": () => 1,
  "Flat 5 s (SkyPilot on RunPod, SST)": () => 5,
  "Flat 7 s (dstack)": () => 7,
  "10, 3, 6, then 10 s (Terraform AWS, DigitalOcean)": (poll) => [10, 3, 6][poll] ?? 10,
  "0.5 s doubling to 60 s (Terraform hcloud)": (poll) => Math.min(0.5 * 2 ** poll, 60),
};

interface Trial {
  lagMs: number;
  requests: number;
}

/** When the boot is ready, or has failed. */
function endsAfterMs({ phases, download, failure }: Boot, hasModels: boolean): number {
  const parts = [
    ...phases.map(([, part]) => part),
    ...(hasModels && !failure ? download.map(([part]) => part) : []),
  ];
  return 1000 * parts.reduce((sum, part) => sum + part);
}

function replay(schedule: (poll: number) => number, readyAtMs: number): Trial {
  // The clock starts at the POST's arrival. A poll sees the instant at which it arrives.
  for (let poll = 0, seenAt = 0; ; poll++) {
    seenAt += schedule(poll) * 1000 + ROUND_TRIP_MS;
    if (seenAt >= readyAtMs) return { lagMs: seenAt + ROUND_TRIP_MS / 2 - readyAtMs, requests: poll + 1 };
  }
}

/** The shipped wait. Its lag and requests include the reads of the audit record and the worker list. */
async function watch(boot: Boot, hasModels: boolean): Promise<Trial> {
  const clock = new VirtualClock();
  const pendra = new SimulatedPendra({ speed: 1, now: clock.now, boot });
  const client = new Connection(
    readSettings({ PENDRA_API_KEY: SIMULATOR_KEY }),
    clock,
    clock.delayed(inMemoryTransport(pendra), ROUND_TRIP_MS),
  );
  const models = hasModels ? ["qwen3.5:4b"] : [];

  const rental = await clock.run(
    client.call(endpoints.rent({ gpuModelId: "gpu_l4_24", tierId: "uk_region", models, name: "bench" })),
  );
  const silent = (): void => undefined;
  const report = { progress: silent, info: silent, warn: silent };
  const wait = new Wait(client, { id: rental.id, models, accepted: rental }, { report }).untilReady();
  await clock.run<unknown>(boot.failure ? attempt(wait) : wait);

  const lagMs = clock.now() - (pendra.ledger()[0]?.createdAt ?? NaN) - endsAfterMs(boot, hasModels);
  if (!(lagMs >= 0)) throw new Error("A boot was called ready too soon.");
  return { lagMs, requests: pendra.requests.length - 1 };
}

async function measure({ make, hasModels }: Family): Promise<Map<string, Trial[]>> {
  const random = seededRandom(SEED);
  const boots = Array.from({ length: BOOTS }, () => make(random));
  const ours: Trial[] = [];
  for (const boot of boots) ours.push(await watch(boot, hasModels));
  const theirs = Object.entries(SCHEDULES).map(([name, schedule]): [string, Trial[]] => [
    name,
    boots.map((boot) => replay(schedule, endsAfterMs(boot, hasModels))),
  ]);
  return new Map([["pulumi-pendra", ours], ...theirs]);
}

const lagOf = (trials: Trial[] = []): number => mean(trials.map(({ lagMs }) => lagMs));
const requestsOf = (trials: Trial[] = []): number => mean(trials.map(({ requests }) => requests));
const costOf = (trials: Trial[] = []): number => (lagOf(trials) / 1000) * requestsOf(trials);

export async function benchReadiness(): Promise<void> {
  for (const family of USUAL) {
    const results = await measure(family);
    const ours = costOf(results.get("pulumi-pendra"));
    printTable(
      `Readiness: ${family.name}`,
      ["Schedule", "Mean lag", "Requests", "Lag × requests", "Times ours"],
      [...results].map(([name, trials]) => [
        name,
        seconds(lagOf(trials)),
        requestsOf(trials).toFixed(0),
        costOf(trials).toFixed(1),
        (costOf(trials) / ours).toFixed(1),
      ]),
    );
  }

  const rows = [];
  for (const family of [...UNUSUAL, ...FAILING]) {
    const [ours = [], , flat] = (await measure(family)).values();
    const worst = Math.max(...ours.map(({ lagMs }) => lagMs));
    rows.push([
      family.name,
      seconds(lagOf(ours)),
      seconds(worst),
      requestsOf(ours).toFixed(0),
      seconds(lagOf(flat)),
      requestsOf(flat).toFixed(0),
    ]);
  }
  printTable(
    "Readiness: other boots",
    ["Boot", "Mean lag", "Worst lag", "Requests", "Flat 5 s: mean lag", "Flat 5 s: requests"],
    rows,
  );
}
