import { expect, test } from "vitest";
import { readSettings } from "../../provider/api/settings";
import { Connection } from "../../provider/core/connection";
import { priceBreach } from "../../provider/core/limits/limits";
import { choose } from "../../provider/core/offers/choice";
import { rent } from "../../provider/core/renting/rent";
import { queries } from "../../provider/queries";
import { inMemoryTransport } from "../../provider/testing/in-memory";
import { defaultCatalogue } from "../../provider/testing/simulator/stock";
import { SIMULATOR_KEY } from "../../provider/testing/simulator/world";
import * as endpoints from "../../provider/api/endpoints";
import { POST } from "../support/pendra";
import { virtualPendra } from "../support/virtual";

const MINUTE = 60_000;
const ANY = { tierId: "uk_region", models: ["qwen3.5:4b"] };

/** The rules of choosing and renting, with a plain wait in place of the rent queue. */
function market() {
  const { clock, pendra, pass } = virtualPendra();
  const client = new Connection(
    readSettings({ PENDRA_API_KEY: SIMULATOR_KEY }),
    clock,
    inMemoryTransport(pendra),
  );
  const report = { progress() {}, info() {}, warn() {} };
  const place = async (order) => {
    await clock.sleep(MINUTE);
    return client.callOnce(endpoints.rent({ ...order, name: "test" }));
  };
  return {
    pendra,
    client,
    pass,
    after: (minutes, change) => void clock.sleep(minutes * MINUTE).then(change),
    tried: () => pendra.received(POST).map(({ body }) => `${body.gpu_model_id} in ${body.tier_id}`),
    sellOut(...gpus) {
      for (const gpu of gpus) gpu.tiers.shift();
    },
    rent: (terms, signal) => clock.run(rent(client, { ...ANY, ...terms }, { place, report, signal })),
    choose: async (terms) =>
      choose({ ...ANY, ...terms }, await client.catalogue.read(), await client.models.read()),
  };
}

test("with no list and no cap, nothing dearer is rented, and the error says how to allow it", async () => {
  const { pendra, rent, tried } = market();
  pendra.inject({ on: POST, status: 409, times: Infinity });
  await expect(rent()).rejects.toMatchObject({
    status: 409,
    message: expect.stringContaining(
      "To allow gpu_l40s_48, at £1.90 an hour, set maxPricePerHourGbp or list it",
    ),
  });
  expect(tried()).toEqual(Array(11).fill("gpu_l4_24 in uk_region"));
});

test.each([
  [{}, 1.15],
  [{ maxPricePerHourGbp: 4 }, 3.4],
  [{ gpuModelId: ["gpu_l4_24", "gpu_l40s_48", "gpu_h100_80"] }, 3.4],
])("after two 409s, %j rents at £%d", async (terms, price) => {
  const { pendra, rent } = market();
  pendra.inject({ on: POST, status: 409, times: 2 });
  expect((await rent(terms)).pricePerHourGbp).toBe(price);
});

test("the cheapest GPU stays the first choice while it is marked out of capacity", async () => {
  const { pendra, choose } = market();
  pendra.catalogue[0].tiers[0].available = false;
  expect(await choose()).toMatchObject({
    candidates: [{ gpuModelId: "gpu_l4_24" }],
    warnings: [expect.stringMatching(/no capacity.*set maxPricePerHourGbp/)],
  });
});

test("a GPU that sells out after it was quoted isn't swapped for a dearer one", async () => {
  const { pendra, rent, sellOut, pass, after } = market();
  await rent();
  sellOut(pendra.catalogue[0]);
  await pass(6 * MINUTE);
  after(3.5, () => (pendra.catalogue = defaultCatalogue()));
  await rent();
  expect(pendra.ledger().map(({ gpuModelId }) => gpuModelId)).toEqual(["gpu_l4_24", "gpu_l4_24"]);
});

const SOLD_OUT_TERMS = [
  [{}],
  [{ gpuModelId: ["gpu_l4_24"] }],
  [{ gpuModelId: ["gpu_l4_24"], maxPricePerHourGbp: 2 }],
];

test.each(SOLD_OUT_TERMS)("with %j, a tier that is left out is waited for", async (terms) => {
  const { pendra, client, rent, choose, sellOut, after } = market();
  sellOut(...pendra.catalogue);
  const { mistakes, warnings } = await choose(terms);
  expect(mistakes).toEqual([]);
  expect(warnings.join(" ")).toMatch(
    /^(?!.*global).*no tier "uk_region" just now. It may be sold out, or misspelt/,
  );
  expect(await queries.getOffers.run(client, ANY)).toEqual([]);

  after(4.5, () => (pendra.catalogue = defaultCatalogue()));
  expect(await rent(terms)).toMatchObject({ gpuModelId: "gpu_l4_24", requestedTierId: "uk_region" });
});

test.each(SOLD_OUT_TERMS)("with %j, a tier that never comes back fails with both causes", async (terms) => {
  const { pendra, rent, sellOut } = market();
  sellOut(...pendra.catalogue);
  const began = pendra.now();
  await expect(rent(terms)).rejects.toThrow(/^(?!.*global).*sold out, or misspelt/);
  expect(Math.floor((pendra.now() - began) / MINUTE)).toBeOneOf([10, 11]);
  expect(pendra.ledger()).toEqual([]);
});

test("the wait for a tier ends with the run", async () => {
  const { pendra, rent, sellOut, after } = market();
  sellOut(...pendra.catalogue);
  const run = new AbortController();
  after(1.5, () => run.abort(new Error("Cancelled")));
  await expect(rent({}, run.signal)).rejects.toThrow("Cancelled");
});

test("the only GPU that fits is waited for while it is missing from the tier", async () => {
  const { pendra, rent, sellOut, after } = market();
  sellOut(pendra.catalogue[1]);
  after(2, () => (pendra.catalogue = defaultCatalogue()));
  expect((await rent({ models: ["qwen3.6:27b-q8_0", "qwen3.6:27b"] })).gpuModelId).toBe("gpu_h100_80");
});

test("an id that is one letter from a listed one may name something else, so it is no mistake", async () => {
  const { choose, rent, tried } = market();
  expect((await choose({ tierId: "us_region" })).mistakes).toEqual([]);
  const terms = { gpuModelId: ["gpu_a100_80", "gpu_l4_24"] };
  expect((await choose(terms)).warnings).toEqual([expect.stringMatching(/"gpu_a100_80".*It is skipped/)]);
  await rent(terms);
  expect(tried()).toEqual(["gpu_l4_24 in uk_region"]);
  await expect(rent({ gpuModelId: ["gpu_a100_80"] })).rejects.toThrow(/HTTP 409.*sold out, or misspelt/);
});

test.each([undefined, "£1.15", -1])("a catalogue price of %j passes no cap", async (price) => {
  const { pendra, choose } = market();
  pendra.catalogue[0].tiers[0].price_per_hour_gbp = price;
  expect((await choose({ gpuModelId: ["gpu_l4_24"], maxPricePerHourGbp: 2 })).mistakes).toMatchObject([
    { reason: expect.stringContaining("gpu_l4_24 in uk_region has a price_per_hour_gbp that can't be read") },
  ]);
  expect((await choose({ maxPricePerHourGbp: 2 })).candidates).toMatchObject([{ gpuModelId: "gpu_l40s_48" }]);
  expect((await choose({ gpuModelId: ["gpu_l4_24"] })).candidates).toHaveLength(1);
});

test("with no price that can be read, no GPU is chosen as the cheapest", async () => {
  const { pendra, rent } = market();
  for (const { tiers } of pendra.catalogue) delete tiers[0].price_per_hour_gbp;
  await expect(rent()).rejects.toThrow("price_per_hour_gbp can't be read");
});

test("a rental has until billing starts to show its price", () => {
  const cap = { maxPricePerHourGbp: 2 };
  expect(priceBreach({ id: "r", status: "provisioning" }, cap)).toBeUndefined();
  expect(priceBreach({ id: "r", status: "running" }, cap)).toContain("price_per_hour_gbp that can't be read");
  expect(priceBreach({ id: "r", status: "running" }, {})).toBeUndefined();
});
