import { expect, test } from "vitest";
import { CATALOGUE, L4, POST } from "../support/pendra";
import { virtualPendra } from "../support/virtual";

test.each([
  [{ tierId: 3 }, "tierId must be a string"],
  [{ tierId: "  " }, "tierId is empty"],
  [{ tier: "uk_region" }, "Did you mean tierId?"],
  [{ model: "qwen3.5:4b" }, "Did you mean models?"],
  [{ colour: "red" }, "The names are: tierId, gpuModelId"],
  [{ gpuModelId: [] }, "Leave it out"],
  [{ models: [1] }, "models.0 must be a string"],
  [{ models: Array(100_000).fill("m") }, "models has over 100 items"],
  [{ name: "n".repeat(10_000_000) }, "name is over 200 characters"],
  [{ maxPricePerHourGbp: "1,50" }, "must be a number of pounds above 0"],
  [{ drainSeconds: -1 }, "from 0 to 3600"],
  [{ whenStopped: "restart" }, "one of replace, keep"],
  [{ requirePlacement: {} }, "names no field"],
  [{ requirePlacement: { operator: { domicile: "GB" } } }, "use a dotted path"],
  [{ gpuModelId: "gpu_l4" }, 'no GPU "gpu_l4". Did you mean "gpu_l4_24"?'],
  [{ gpuModelId: ["gpu_h100_80", "GPU-L4-24"] }, 'Did you mean "gpu_l4_24"?'],
  [{ gpuModelId: "gpu_l4_42" }, 'Did you mean "gpu_l4_24"?'],
  [{ tierId: "uk_regoin" }, 'No GPU is offered in a tier "uk_regoin"'],
  [{ tierId: "globl" }, 'No GPU is offered in a tier "globl"'],
  [{ tierId: "uk" }, 'No GPU is offered in a tier "uk". The tiers that you can use are: global, uk_region.'],
  [
    { models: ["qwen3.6:27b-q8_0"] },
    'The cheapest GPU that fits in this tier is "gpu_l40s_48", at £1.90 an hour',
  ],
  [
    { gpuModelId: undefined, models: ["qwen3.6:27b-q8_0"], maxPricePerHourGbp: 1.5 },
    "gpu_l40s_48 in uk_region costs £1.90 an hour, over",
  ],
  [
    { gpuModelId: undefined, models: ["qwen3.6:27b-q8_0", "qwen3.6:27b", "qwen3.5:122b", "qwen3.5:4b"] },
    "together the models need 82 GB of VRAM",
  ],
  [{ adoptId: "nobody" }, "remove adoptId"],
])("mistake %# is an error", async (args, message) => {
  const { pendra, provider } = virtualPendra();
  expect(await provider.check(args)).toContain(message);
  expect(pendra.received(POST)).toEqual([]);
});

test.each([
  [
    "no capacity",
    {},
    (pendra) => (pendra.catalogue[0].tiers[0].available = false),
    "has no capacity in uk_region just now",
  ],
  [
    "a tier missing from this GPU",
    {},
    (pendra) => pendra.catalogue[0].tiers.shift(),
    "has no capacity in uk_region just now",
  ],
  ["an unreadable catalogue", {}, (pendra) => pendra.inject({ on: CATALOGUE }), "weren't checked"],
  ["a spent budget", {}, (pendra) => (pendra.monthlyBudgetGbp = 0), "budget is spent"],
  ["a budget within reach", {}, (pendra) => (pendra.monthlyBudgetGbp = 115), "in about 100 h"],
  [
    "the same model in a weaker tier",
    {},
    (pendra) => pendra.rent({ ...L4, tierId: "global" }),
    "Pendra routes requests by model",
  ],
  [
    "the same model in a stricter tier",
    { tierId: "global" },
    (pendra) => pendra.rent(L4),
    "some that were meant for that tier may run on this GPU, in global",
  ],
  [
    "models that fit only one at a time",
    { models: ["qwen3.6:27b", "qwen3.5:4b"] },
    () => {},
    "together the models need 26 GB",
  ],
  [
    "a candidate that can't do",
    { gpuModelId: ["gpu_h100_80", "gpu_l4_24"], maxPricePerHourGbp: 2 },
    () => {},
    "gpu_h100_80 won't be tried",
  ],
])("%s is a warning", async (_, args, arrange, message) => {
  const { pendra, provider } = virtualPendra();
  arrange(pendra);
  expect(await provider.check(args)).toBe("");
  expect(provider.logs.warn).toEqual([expect.stringContaining(message)]);
});

test.each([
  [[], "NVIDIA L4 24GB"],
  [["qwen3.6:27b", "qwen3.5:4b"], "NVIDIA L40S 48GB"],
  [["qwen3.5:122b"], "NVIDIA L40S 48GB"],
  [["qwen3.6:27b-q8_0", "qwen3.6:27b"], "NVIDIA H100 80GB"],
])("for %j the cheapest GPU that fits is %s", async (models, label) => {
  const { provider } = virtualPendra({ monthlyBudgetGbp: 10_000 });
  await provider.check({ gpuModelId: undefined, models });
  expect(provider.logs).toMatchObject({
    info: [expect.stringContaining(`Will rent ${label} in UK Hosted`)],
    warn: [],
  });
});

test("a preview of 100 new GPUs makes five reads, and adds up their prices", async () => {
  const { pendra, provider } = virtualPendra();
  for (let resource = 0; resource < 100; resource++) await provider.check({ resource });
  expect(pendra.requests).toHaveLength(5);
  expect(provider.logs.info.at(-1)).toContain("New rentals so far: 100, adding £115.00 an hour.");
});
