import * as pulumi from "@pulumi/pulumi";
import { expect, test, vi } from "vitest";
import { pendraMocks } from "../../provider/testing";
import { L4 } from "../support/pendra";
import { newSimulator } from "../support/stack";
import * as pendra from "../../provider";

const valueOf = (output) => new Promise((resolve) => output.apply(resolve));

test("under the mocks, outputs and data sources resolve by the real rules, with no key", async () => {
  const mocks = pendraMocks();
  await pulumi.runtime.setMocks(mocks);
  const gpu = new pendra.RentedGpu("gpu", {
    tierId: pulumi.secret("uk_region"),
    models: ["qwen3.6:27b-q8_0"],
  });
  const fleet = new pendra.GpuFleet("fleet", {
    ...L4,
    count: 3,
    name: "chat",
    next: { count: 1, gpuModelId: "gpu_h100_80" },
  });

  expect(await valueOf(gpu.gpuModelId)).toBe("gpu_l40s_48");
  expect(await valueOf(pendra.getRentalOutput({ id: gpu.id }))).toMatchObject({
    workerId: await valueOf(gpu.workerId),
  });
  expect(await valueOf(fleet.pricePerHourGbp)).toBe(5.7);
  expect(
    mocks.pendra
      .billing()
      .map(({ name }) => name.slice(0, -9))
      .sort(),
  ).toEqual(["chat-0", "chat-1", "chat-2", "project-stack-gpu"]);
  await expect(pendra.getOffers({ models: ["qwen3.5:4B"] })).rejects.toThrow("a model's id");
});

test("under plain Pulumi mocks, nothing reaches the network, even with a key set", async () => {
  const simulator = await newSimulator();
  for (const [name, value] of Object.entries(simulator.env)) vi.stubEnv(name, value);
  await pulumi.runtime.setMocks({
    newResource: ({ name, inputs }) => ({ id: name, state: { ...inputs, workerId: "mocked" } }),
    call: ({ token }) => ({ result: [token] }),
  });
  expect(await valueOf(new pendra.RentedGpu("gpu", L4).workerId)).toBe("mocked");
  expect(await pendra.getCatalogue()).toEqual(["pendra:index:getCatalogue"]);
  expect(simulator.requests).toEqual([]);
});

test("fleets of 0 and 500 can be made", async () => {
  await pulumi.runtime.setMocks(pendraMocks());
  const empty = new pendra.GpuFleet("empty", { ...L4, count: 0 });
  expect(await valueOf(pulumi.all([empty.workerIds, empty.pricePerHourGbp]))).toEqual([[], 0]);
  expect(new Set(await valueOf(new pendra.GpuFleet("full", { ...L4, count: 500 }).workerIds)).size).toBe(500);
});

test.each([
  [{ count: 501 }, "from 0 to 500, not 501"],
  [{ count: -1 }, "not -1"],
  [{ count: 1.5 }, "not 1.5"],
  [{ count: NaN }, "not NaN"],
  [{ count: "3" }, 'not the string "3"'],
  [{ count: pulumi.output(3) }, "not an Output"],
  [{}, "exactly one of count"],
  [{ count: 2, next: { count: -1 } }, "next.count must be a whole number from 0 to 500"],
  [{ count: 2, maxSurge: 0 }, "maxSurge must be a whole number from 1 to 500"],
  [{ count: 2, next: { count: 1, tierId: "global" } }, "not tierId"],
  [{ count: 2, adoptId: "id" }, "use it on a RentedGpu"],
  [{ count: 2, maxSurge: 1 }, "Give generation an output", { replaceWith: [{}] }],
])("fleet %# is refused at once", (args, message, opts) => {
  expect(() => new pendra.GpuFleet("fleet", { ...L4, ...args }, opts)).toThrow(message);
});

test.each(["import", "id"])("the option %s is refused", (option) => {
  expect(() => new pendra.RentedGpu("gpu", L4, { [option]: "x" })).toThrow(`can't take the ${option} option`);
});

test("an id among the inputs is refused, since Pulumi would drop it and a new GPU be rented", () => {
  expect(() => new pendra.RentedGpu("gpu", { ...L4, id: "r1" })).toThrow("use adoptId");
});
