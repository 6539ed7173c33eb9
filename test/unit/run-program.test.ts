import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { runProgram } from "../../provider/testing";
import { L4 } from "../support/pendra";
import * as pendra from "../../provider";

test("runs that follow each other, or overlap, each have their own config, outputs and rentals", async () => {
  const program = () => {
    const fleet = new pendra.GpuFleet("fleet", { ...L4, count: new pulumi.Config().requireNumber("count") });
    return { workerIds: pulumi.secret(fleet.workerIds), tier: "uk" };
  };
  const run = (count) => runProgram(program, { config: { count: `${count}` } });
  const results = [await run(3), await run(1), ...(await Promise.all([run(4), run(0), run(2)]))];

  expect(results.map(({ rentals }) => rentals.length)).toEqual([3, 1, 4, 0, 2]);
  for (const { outputs, rentals, errors } of results) {
    expect(outputs).toEqual({ workerIds: rentals.map(({ workerId }) => workerId), tier: "uk" });
    expect(errors).toEqual([]);
  }
  expect((await runProgram(program)).errors).toEqual([expect.stringContaining("project:count")]);
});

test("a run waits for GPUs that no output needs, and for those that an apply declares", async () => {
  const { outputs, rentals } = await runProgram(() => {
    new pendra.GpuFleet("fleet", { ...L4, count: 2 }).workerIds.apply(() =>
      new pendra.RentedGpu("second", L4).workerId.apply(() => new pendra.RentedGpu("third", L4)),
    );
  });
  expect(outputs).toBeUndefined();
  expect(rentals).toHaveLength(4);
});

test.each([
  ["a refused input", () => new pendra.RentedGpu("gpu", { ...L4, maxPricePerHourGbp: 0.1 }).workerId, "0.10"],
  [
    "a fleet's refused input",
    () => void new pendra.GpuFleet("f", { ...L4, count: 3, tierId: "mars" }),
    "mars",
  ],
  ["a constructor's refusal", () => new pendra.GpuFleet("f", { ...L4, count: -1 }), "not -1"],
  ["a data source's refusal", () => pendra.getOffers({ models: ["qwen3.5:4B"] }), "a model's id"],
  ["the program's own error", () => Promise.reject(new Error("No model was chosen")), "No model was chosen"],
])("%s is among the errors, and the next run is unharmed", async (_, program, message) => {
  expect(await runProgram(program)).toEqual({
    outputs: undefined,
    rentals: [],
    errors: [expect.stringContaining(message)],
  });
  const next = await runProgram(() => ({ status: new pendra.RentedGpu("gpu", L4).status }));
  expect(next).toMatchObject({ outputs: { status: "running" }, errors: [] });
});

test("another provider's resource is answered by the fallback, whose error is among the errors too", async () => {
  const fallback = {
    newResource: ({ name }) => {
      if (name === "taken") throw new Error("That name is taken");
      return { id: "bucket-1", state: {} };
    },
    call: () => ({}),
  };
  const bucket = (name) => () => ({ id: new pulumi.CustomResource("cloud:index:Bucket", name, {}).id });
  expect((await runProgram(bucket("free"), { fallback })).outputs).toEqual({ id: "bucket-1" });
  expect((await runProgram(bucket("taken"), { fallback })).errors).toEqual(["That name is taken"]);
});

test("a scaled fleet starts at its min, and bad bounds are among the errors", async () => {
  const scaled = (scale) => () => ({ size: new pendra.GpuFleet("fleet", { ...L4, scale }).size });
  const { outputs, rentals, errors } = await runProgram(scaled({ min: 2, max: 5 }));
  expect({ outputs, errors }).toEqual({ outputs: { size: 2 }, errors: [] });
  expect(rentals).toHaveLength(2);
  expect((await runProgram(scaled({ min: 5, max: 2 }))).errors).toEqual([
    expect.stringContaining("above max"),
  ]);
});
