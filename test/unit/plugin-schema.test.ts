import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fleetOutputs } from "../../provider/plugin/fleet";
import { INPUTS } from "../../provider/state/input-table";
import { ROOT } from "../../scripts/engine/install";
import * as pendra from "../../provider";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const schema = JSON.parse(read("dist/plugin/schema.json"));
const gpu = schema.resources["pendra:index:RentedGpu"];
const fleet = schema.resources["pendra:index:GpuFleet"];
const names = (object) => Object.keys(object).sort();
const declaredOutputs = (file) =>
  [...read(`dist/dynamic/${file}.d.ts`).matchAll(/^ +readonly (\w+):/gm)].map(([, name]) => name);

test("the plugin has the inputs of the dynamic provider", () => {
  expect(names(gpu.inputProperties)).toEqual(names(INPUTS));
  expect(gpu.requiredInputs).toEqual(["tierId"]);
  expect(names(fleet.inputProperties)).toEqual(
    [...names(INPUTS).filter((name) => name !== "adoptId"), "count", "maxSurge", "next", "scale"].sort(),
  );
});

test("the plugin has the outputs of the dynamic provider, and the rental's id", () => {
  expect(names(gpu.properties)).toEqual([...declaredOutputs("rented-gpu"), "rentalId"].sort());
  expect(names(fleet.properties)).toEqual(declaredOutputs("gpu-fleet").sort());
  expect(names(fleetOutputs([]))).toEqual(names(fleet.properties));
});

test("the plugin has the data sources of the dynamic provider", () => {
  const sources = names(pendra).filter((name) => /^get(?!.*Output$)/.test(name));
  expect(names(schema.functions)).toEqual(sources.map((name) => `pendra:index:${name}`));
});

test("types and descriptions survive the translation", () => {
  expect(gpu.inputProperties.generation.oneOf).toEqual([{ type: "string" }, { type: "number" }]);
  expect(gpu.inputProperties.drainSeconds.description).toContain("Default: 60.");
  expect(fleet.inputProperties.count).toMatchObject({ type: "integer", plain: true });
  expect(schema.types["pendra:index:Rental"].properties.pricePerHourGbp.type).toBe("number");
  const described = [gpu, fleet].flatMap(({ inputProperties, properties }) => [inputProperties, properties]);
  expect(
    [...described, schema.functions].flatMap(Object.entries).filter(([, { description }]) => !description),
  ).toEqual([]);
});

test("no union holds a list, which Python's SDK can't send", () => {
  const members = [];
  JSON.stringify(schema, (key, value) => (key === "oneOf" && members.push(...value), value));
  expect(members.length).toBeGreaterThan(0);
  expect(members.filter(({ type }) => !["string", "number", "boolean"].includes(type))).toEqual([]);
});

test.each(["yaml/Pulumi.yaml", "python/__main__.py"])("the docs show examples/%s as it is", (file) => {
  expect(read("docs/languages.md")).toContain(read(`examples/${file}`));
});
