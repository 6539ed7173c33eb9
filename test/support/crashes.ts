import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { seededRandom } from "../../scripts/virtual-clock";
import { cli, cliJson } from "./cli";
import { newStack, until } from "./stack";

const MOMENTS = 18;
const fleet = (generation) =>
  `new pendra.GpuFleet("fleet", { ...GPU, count: 2, generation: ${generation} });`;

/**
 * Kills every process at seeded moments of one command, and recovers as the manual says. A moment is a number
 * of requests and then a delay, which spreads them over the command on a machine of any speed.
 */
export function crashMatrix({ name, seed, command, afterUp, requests }) {
  const random = seededRandom(seed);
  const tally = { killed: 0, lostInFlight: 0 };
  const moments = Array.from({ length: MOMENTS }, (_, index) => ({
    request: 1 + Math.floor(((index + random()) * requests) / MOMENTS),
    delayMs: Math.floor(random() ** 2 * 150),
    upFirst: command === "up" && index % 2 === 0,
  }));

  async function crash(request, delayMs) {
    const { stack, simulator } = await newStack({ speed: 400, latencyMs: 20 });
    if (afterUp) await stack.program(fleet(1)).passes("up");
    simulator.requests.length = 0;

    const running = stack.program(fleet(2)).begin(command);
    await until(() => simulator.requests.length >= request || !running.isRunning);
    await sleep(delayMs);
    // A command that has already ended tests nothing, so take an earlier moment.
    if (!running.isRunning) return crash(request - 1, delayMs / 2);
    running.killAll();
    await running.finished;
    await sleep(50);
    return { stack, simulator };
  }

  test.each(moments)(
    `${name}, killed $delayMs ms after request $request`,
    async ({ request, delayMs, upFirst }) => {
      const { stack, simulator } = await crash(request, delayMs);
      tally.killed++;

      // The one hole: a rental whose create hadn't been recorded. It must be the newest, and Pulumi must know of the create.
      const lost = stack.billingIds().filter((id) => !stack.rentalIds().includes(id));
      if (lost.length > 0) {
        expect(lost).toEqual([simulator.ledger().at(-1).id]);
        expect(stack.pendingCreates()).toHaveLength(1);
        tally.lostInFlight++;
      }

      await stack.unlock();
      const { orphans } = (await cliJson(stack, "orphans")).json;
      expect(orphans.map(({ id }) => id)).toEqual(lost);
      if (lost.length > 0) expect((await cli(stack, ["stop", "--yes", ...lost])).code).toBe(0);
      if (upFirst) {
        await stack.passes("up");
        stack.expectBilling(2);
      }
      await stack.destroyAll();
    },
  );

  afterAll(() => console.log(`${name}:`, tally));
}
