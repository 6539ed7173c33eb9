import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { installFromConda, ROOT, TOOLS } from "../../scripts/engine/install";
import { cli } from "../support/cli";
import { L4, SPEND } from "../support/pendra";
import { newStack } from "../support/stack";

const PROMETHEUS = join(TOOLS, "prometheus/bin/prometheus");

/** Starts a Prometheus with the example's rules, which scrapes each reading as a job. Returns a way to query it. */
async function startPrometheus(project, readings) {
  if (!existsSync(PROMETHEUS)) installFromConda("prometheus", join(TOOLS, "prometheus"));
  const exporter = createServer(({ url }, response) => response.end(readings[url.slice(1)]));
  const spare = createServer();
  await Promise.all([exporter, spare].map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const [target, address] = [exporter, spare].map((server) => `127.0.0.1:${server.address().port}`);
  await once(spare.close(), "close");
  onTestFinished(() => exporter.close().closeAllConnections());

  const config = {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: [join(ROOT, "examples/prometheus/alerts.yml")],
    scrape_configs: Object.keys(readings).map((job) => ({
      job_name: job,
      metrics_path: `/${job}`,
      static_configs: [{ targets: [target] }],
    })),
  };
  project.write("prometheus.yml", JSON.stringify(config));
  project.start(PROMETHEUS, ["--config.file=prometheus.yml", `--web.listen-address=${address}`]);
  return async (path) => (await (await fetch(`http://${address}/api/v1/${path}`)).json()).data;
}

test("Prometheus takes in the metrics, and each of the example's alerts goes off for its cause alone", async () => {
  const { stack, simulator } = await newStack();
  await stack.program('new pendra.GpuFleet("chat", { ...GPU, count: 2 });').passes("up");
  const workers = simulator.billing().map(({ workerId }) => workerId);
  const read = async () => {
    expect(await cli(stack, ["metrics", "--output", "pendra.prom"])).toMatchObject({ code: 0, stdout: "" });
    return readFileSync(join(stack.folder, "pendra.prom"), "utf8");
  };
  const readings = { well: (await cli(stack, ["metrics"])).stdout };
  readings.stale = readings.well.replace(
    /^(pendra_read_timestamp_seconds) .*/m,
    `$1 ${Date.now() / 1000 - 900}`,
  );

  const orphan = simulator.rent({ ...L4, name: 'a "quoted" \\ name\n' });
  simulator.advance(10_000);
  simulator.monthlyBudgetGbp = 0.01;
  readings.spent = await read();
  simulator.stop(orphan);
  simulator.monthlyBudgetGbp = null;

  simulator.inject({ on: SPEND, status: 401 });
  readings.failed = await read();

  simulator.playTraffic({ busySlots: 20 });
  simulator.advance(60_000);
  readings.busy = await read();
  simulator.playTraffic({ busySlots: 0, backfill: true });

  for (const workerId of workers) simulator.setWorkerStatus(workerId, "offline");
  readings.dead = await read();

  simulator.setWorkerStatus(workers[0], "healthy");
  simulator.stop(simulator.billing()[1].id);
  readings.short = await read();

  const ask = await startPrometheus(stack, readings);
  await vi.waitFor(
    async () => {
      expect((await ask("query?query=sum(up)")).result[0].value[1]).toBe("7");
      const { alerts } = await ask("alerts");
      expect([...new Set(alerts.map(({ labels }) => `${labels.job} ${labels.alertname}`))].sort()).toEqual([
        "busy PendraQueueAtMax",
        "dead PendraGpuDown",
        "dead PendraNothingServing",
        "failed PendraReadingsStopped",
        "short PendraGpuNotReplaced",
        "spent PendraBudgetRunningOut",
        "spent PendraOrphan",
        "stale PendraReadingsStopped",
      ]);
      expect(alerts.map(({ annotations }) => annotations.summary)).toEqual(
        expect.arrayContaining([
          "No member of chat in test/dev is serving.",
          "`pulumi-pendra metrics` has stopped, or can't read rentals.",
        ]),
      );
    },
    { timeout: 60_000, interval: 500 },
  );
});
