// Plays a day of traffic against the simulator, with a timer that sizes a fleet every five minutes.
import { decideSize } from "../provider/actions/load";
import { readSettings } from "../provider/api/settings";
import { MINUTE, systemClock } from "../provider/base/clock";
import { Connection } from "../provider/core/connection";
import { type Simulator, startSimulator } from "../provider/testing/simulator/server";
import { Project } from "./engine/project";

const DAY = 24 * 60 * MINUTE;
// Each real second of a drain would be only one second of the day, so the demo doesn't wait for any.
const FLEET = { tierId: "uk_region", models: ["qwen3.5:4b"], scale: { min: 1, max: 8 }, drainSeconds: 0 };

/** From 1 at midnight to 12 at noon. */
const busySlots = (time: number): number => 1 + 11 * Math.sin((Math.PI * (time % DAY)) / DAY) ** 4;

/** Like a scheduled job, this skips an update that would change nothing. Asking here spares 288 previews. */
async function wouldChange(simulator: Simulator): Promise<boolean> {
  const workerIds = simulator.billing().map(({ workerId }) => workerId);
  const connection = new Connection(readSettings(simulator.env), systemClock);
  const { size } = await decideSize(connection, { ...FLEET, current: { size: workerIds.length, workerIds } });
  return size !== workerIds.length;
}

export async function scaleDemo(path: string): Promise<void> {
  const simulator = await startSimulator({
    speed: 1,
    rentIntervalSeconds: 0.01,
    boot: { phases: [], download: [] },
  });
  const project = new Project(path, simulator.env).link();
  const program = `new (require("pulumi-pendra").GpuFleet)("chat", ${JSON.stringify(FLEET)});`;
  const up = async (): Promise<void> => {
    const time = new Date(simulator.now()).toISOString().slice(11, 16);
    const { output } = await project.run("pulumi", "up", "--yes", "--skip-preview");
    const bar = "#".repeat(simulator.billing().length).padEnd(FLEET.scale.max);
    console.log(`${time}  ${bar}  ${/\d+ GPUs? \(bounds.*/.exec(output)?.[0]}`);
  };

  try {
    console.log("This plays a day against a simulator of Pendra, whose GPUs boot at once. It costs nothing.");
    console.log(`\n${program}\n\nEach line is a \`pulumi up\` on the real engine, and what it said:\n`);
    project.write("index.js", program);
    await project.init();
    simulator.advance(DAY - (simulator.now() % DAY));
    await up();

    const traffic = simulator.playTraffic({ busySlots, seconds: 40, backfill: true });
    const sizes: number[] = [];
    while (sizes.length < DAY / (5 * MINUTE)) {
      if (await wouldChange(simulator)) await up();
      sizes.push(simulator.billing().length);
      simulator.advance(5 * MINUTE);
    }
    const [gpuHours, peak] = [sizes.reduce((sum, size) => sum + size) / 12, Math.max(...sizes)];
    console.log(`\n${gpuHours.toFixed(0)} GPU-hours, against ${24 * peak} for ${peak} GPUs all day.`);
    console.log(
      `Of ${traffic.started} requests, ${traffic.late} waited over 10 s, and ${traffic.cutOff} were cut off by drainSeconds: 0.`,
    );

    await project.run("pulumi", "destroy", "--yes", "--skip-preview");
    if (simulator.billing().length > 0) throw new Error("The ledger isn't as it should be.");
    console.log("After `pulumi destroy`, nothing is billing in the simulator.");
  } finally {
    await simulator.close();
    project.dispose();
  }
}
