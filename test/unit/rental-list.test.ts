import { expect, test } from "vitest";
import { Client } from "../../provider/api/client";
import { readSettings } from "../../provider/api/settings";
import { systemClock } from "../../provider/base/clock";
import { readInventory } from "../../provider/cli/stacks/inventory";
import { queries } from "../../provider/queries";
import * as endpoints from "../../provider/api/endpoints";

const [A, B, C] = ["a", "b", "c"].map((id) => ({ id, status: "running" }));

/** A client whose server answers by path. `headers` in an answer is sent as such. */
function serving(answer) {
  const transport = async ({ path }) => {
    const { headers = {}, ...body } = answer(path.replace("/compute/instances", ""));
    return { status: 200, headers, body: JSON.stringify(body) };
  };
  const noWaiting = { ...systemClock, sleep: async () => {} };
  return new Client(readSettings({ PENDRA_API_KEY: "pdr_sk_test" }), noWaiting, transport);
}

const MORE = [
  [{ has_more: true }, { has_more: false }],
  [{ total: 3 }, { total: 3 }],
  [{ pagination: { total_count: "3" } }, {}],
  [
    { page: 1, total_pages: 2 },
    { page: 2, total_pages: 2 },
  ],
  [{ next_page: 2 }, { next_page: null }],
  [{ meta: { next_cursor: "x&y" } }, { meta: { next_cursor: null } }],
  [{ next: "https://elsewhere.example/list?after=b" }, { next: null }],
  [{ headers: { link: '</l?page=1>; rel="first", </l?page=2>; rel="next"' } }, {}],
  [{ headers: { "x-total-count": "3" } }, {}],
];

test.each(MORE)("a list that says %j is read on by offset", async (more, last) => {
  const pages = { "": { items: [A, B], ...more }, "?offset=2": { items: [C], ...last } };
  const client = serving((path) => pages[path]);
  expect(await client.callOnce(endpoints.rentals)).toEqual([A, B, C]);
  expect(await client.call(endpoints.rentals)).toEqual([A, B, C]);
});

test.each(MORE)("a list that says %j, and won't give more, is incomplete", async (more) => {
  const client = serving(() => ({ items: [A, B], ...more }));
  await expect(client.callOnce(endpoints.rentals)).rejects.toThrow("the list is incomplete");
  await expect(client.call(endpoints.rentals)).rejects.toThrow("the list is incomplete");
});

test("a list that never ends is incomplete", async () => {
  const client = serving((path) => ({ items: [{ ...A, id: `at${path}` }], has_more: true }));
  await expect(client.callOnce(endpoints.rentals)).rejects.toThrow("more than the 200");
});

test("a live row with no id makes the list incomplete, but hides no other from those who only show it", async () => {
  const items = [A, { status: "running" }, { status: "stopped" }, B];
  const client = serving((path) => (path === "" ? { items } : { lines: [] }));
  await expect(client.call(endpoints.rentals)).rejects.toThrow("the id of 1 of its 4 rows can't be read");
  expect(await queries.getRentals.run(client, {})).toEqual([A, B]);
  expect([...(await readInventory(client)).rentals.keys()]).toEqual(["a", "b"]);
});

test("a rental on the bill whose own reply can't be read counts as live", async () => {
  const replies = {
    "": { items: [A] },
    "/b": { id: "b" },
    "/compute/spend": { lines: [{ rental_id: "b" }] },
  };
  const { rentals } = await readInventory(serving((path) => replies[path]));
  expect([...rentals.values()]).toEqual([A, { id: "b", status: "unknown" }]);
});
