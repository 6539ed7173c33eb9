import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { POLL, POST } from "../support/pendra";
import { newStack } from "../support/stack";

test("a missing key, and missing or misspelt inputs, are named", async () => {
  const { stack } = await newStack();
  const output = await stack.gpu(`tierId: undefined, gpu_model_id: "gpu_l4_24"`).fails("preview");
  expect(output).toContain("tierId is required");
  expect(output).toContain("gpu_model_id isn't a known name. Did you mean gpuModelId?");

  expect(await stack.gpu("", `import: "some-id"`).fails("preview")).toContain("Use the adoptId input");

  stack.env.PENDRA_API_KEY = " ";
  expect(await stack.gpu().fails("up")).toMatch(/pendra:apiKey.*PENDRA_API_KEY/);
  expect(await stack.program("exports.spend = pendra.getSpendOutput();").fails("preview")).toMatch(
    /pendra:apiKey.*PENDRA_API_KEY/,
  );
  expect(stack.simulator.requests).toEqual([]);
});

test.each([
  [400, "choose a GPU whose machines have more memory"],
  [401, "The key is wrong or revoked"],
  [402, "Put that right in Pendra's console"],
  [403, '"GPU rental" permission, held by an owner or operator'],
  [409, "list more GPUs in gpuModelId"],
  [429, "rate limit was reached. Try again later"],
])("a POST refused with %i gives the cause and the next step", async (status, nextStep) => {
  const { stack, simulator } = await newStack();
  simulator.inject({
    on: POST,
    times: Infinity,
    status,
    body: { detail: "Its own words" },
    headers: { "retry-after": "7200" },
  });
  const output = await stack.gpu().fails("up");
  expect(output).toMatch(new RegExp(`HTTP ${status}, request req-\\d+\\)\\. Pendra says: "Its own words"`));
  expect(output).toContain(nextStep);
  expect(simulator.ledger()).toEqual([]);
});

const MARKER = "pdr_sk_marker0f3a9c";

function expectNoKey(stack, ...outputs) {
  const files = readdirSync(join(stack.folder, ".pulumi"), { recursive: true }).map((file) =>
    join(stack.folder, ".pulumi", file),
  );
  const saved = files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "utf8"));
  expect(saved.length).toBeGreaterThan(0);
  for (const text of [...outputs, ...saved, ...stack.simulator.requests.map(({ url }) => url)])
    expect(text).not.toContain("marker0f3a9c");
}

test("a key from the environment, pasted with spaces and echoed by the server, works and is never shown", async () => {
  const { stack, simulator } = await newStack({
    keys: { [MARKER]: {} },
    boot: { placement: { echo: MARKER } },
  });
  stack.env.PENDRA_API_KEY = `  ${MARKER}\r\n`;
  simulator.inject({
    on: POST,
    status: 402,
    body: { detail: `\x1b[2J\x1b]0;title\x07No credit for ${MARKER}` },
    headers: { "x-request-id": MARKER },
  });
  const refused = await stack.gpu().fails("up");
  expect(refused).toContain('"No credit for [key]"');
  expect(refused).not.toContain("\x1b");

  simulator.inject({ on: POLL, status: 502, body: `<html>${MARKER}</html>` });
  const up = await stack.passes("up", "--debug");
  expectNoKey(stack, refused, up, await stack.destroyAll());
});

test("a key in stack config must be secret, and is used where the engine passes it on", async () => {
  const { stack, simulator } = await newStack({ keys: { pdr_sk_environment: {}, [MARKER]: {} } });
  await stack.run("pulumi", "config", "set", "--plaintext", "pendra:apiKey", "pdr_sk_plain");
  expect(await stack.gpu().fails("preview")).toContain("pulumi config set --secret pendra:apiKey");

  await stack.run("pulumi", "config", "set", "--secret", "pendra:apiKey", MARKER);
  if (inject("engineMinor") < 139) {
    expect(await stack.fails("up")).toContain("Pulumi before 3.139 doesn't pass pendra:apiKey");
    stack.expectPosts(0);
    stack.env.PENDRA_API_KEY = MARKER;
  }
  const up = await stack.passes("up");
  expect(simulator.received(POST).map(({ key }) => key)).toEqual([MARKER]);
  expectNoKey(stack, up);

  // The key is rotated. Refresh and destroy see the old config, so they must turn to the environment.
  simulator.keys = { pdr_sk_rotated: {} };
  stack.env.PENDRA_API_KEY = "pdr_sk_rotated";
  const refresh = await stack.passes("refresh");
  stack.expectBilling(1);
  expectNoKey(stack, refresh, await stack.destroyAll());
});
