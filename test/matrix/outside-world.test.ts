import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SimulatedRental } from "../../provider/testing/simulator/rental";
import { cli, CLI } from "../support/cli";
import { newSimulator, newStack, Stack } from "../support/stack";

const withNumbersInStrings = (reply) =>
  JSON.parse(JSON.stringify(reply, (_, value) => (typeof value === "number" ? `${value}` : value)));

test("a GPU's whole life passes when its numbers come as strings, and a field that nothing needs is odd", async ({
  onTestFinished,
}) => {
  const { toJSON } = SimulatedRental.prototype;
  onTestFinished(() => void (SimulatedRental.prototype.toJSON = toJSON));
  SimulatedRental.prototype.toJSON = function () {
    return { ...withNumbersInStrings(toJSON.call(this)), hours_billed: { hours: 1 } };
  };
  const { stack, simulator } = await newStack();
  simulator.catalogue = [{ tiers: [] }, ...withNumbersInStrings(simulator.catalogue)];

  expect(await stack.gpu("maxPricePerHourGbp: 1.2").passes("up")).toContain("£1.15 an hour");
  stack.expectBilling(1);
  await stack.passes("refresh", "--expect-no-changes");
  expect(await cli(stack, ["orphans"])).toMatchObject({ code: 0 });
  await stack.destroyAll();
});

test("save-catalogue writes what simulate reads, and leaves the files alone when Pendra refuses", async () => {
  const simulator = await newSimulator();
  simulator.catalogue[0].tiers[0].price_per_hour_gbp = "7.77";
  const folder = new Stack(simulator);
  const saved = (file) => JSON.parse(readFileSync(join(folder.folder, file), "utf8"));
  const { catalogue, models } = simulator;

  expect(await cli(folder, ["save-catalogue"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Saved 3 GPUs"),
  });
  expect([saved("pendra/catalogue.json"), saved("pendra/models.json")]).toEqual([catalogue, models]);

  const files = ["--catalogue", "pendra/catalogue.json", "--models", "pendra/models.json"];
  const again = await cli(folder, [
    "simulate",
    ...files,
    "--",
    process.execPath,
    CLI,
    "save-catalogue",
    "copy",
  ]);
  expect(again.code, again.output).toBe(0);
  expect(saved("copy/catalogue.json")[0].tiers[0].price_per_hour_gbp).toBe(7.77);

  simulator.catalogue = [];
  simulator.inject({ on: "GET /compute/models", status: 403 });
  expect((await cli(folder, ["save-catalogue"])).code).toBe(2);
  expect(saved("pendra/catalogue.json")).toEqual(catalogue);
});
