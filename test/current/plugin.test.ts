import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/engine/install";
import { cliJson } from "../support/cli";
import { client, fleet, gpu, ref, stackIn } from "../support/front-ends";
import { DELETE, L4, POST } from "../support/pendra";
import { killInPost, until, urnOf } from "../support/stack";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const schema = JSON.parse(read("dist/plugin/schema.json"));
const provider = (apiKey) => ({ type: "pulumi:providers:pendra", properties: { apiKey } });
const SAME_ORGANISATION = { keys: { pdr_sk_one: {}, pdr_sk_two: {} } };

test("the YAML demo rents a GPU and stops it", async () => {
  const { stack } = await stackIn("YAML");
  const { output } = await stack.run("npm", "--prefix", ROOT, "run", "demo", "--", "yaml");
  expect(output).toMatch(/pendra:index:Rental[^]*workerId *: "wrk-[^]*Billing in the simulator: nothing/);
  expect(output.match(/Ready: /g)).toHaveLength(1);
});

test("the docs' stack spans two organisations, and a rotated key replaces nothing", async () => {
  const research = { organisation: "research" };
  const keys = { pdr_sk_main: {}, pdr_sk_old: research, pdr_sk_new: research };
  const { stack, simulator } = await stackIn("YAML", { keys });
  const [, program] = /```yaml\nname: two-organisations\n([^]*?)```/.exec(read("docs/languages.md"));
  stack.write("Pulumi.yaml", `name: test\n${program}`);
  await stack.run("pulumi", "config", "set", "--secret", "researchKey", "pdr_sk_old");
  await stack.passes("up");
  const organisations = simulator.billing().map(({ organisation }) => organisation);
  expect(organisations.sort()).toEqual(["default", "research", "research"]);
  expect(stack.outputs()).toEqual({ researchSpendGbp: 0 });

  delete simulator.keys.pdr_sk_old;
  await stack.run("pulumi", "config", "set", "--secret", "researchKey", "pdr_sk_new");
  await stack.passes("up");
  stack.expectPosts(3);
  expect(readFileSync(stack.stateFile, "utf8")).not.toContain("pdr_sk_");
  await stack.destroyAll();
});

test("a provider with an empty key is refused, and doesn't rent with the environment's", async () => {
  const { stack } = await stackIn("YAML");
  stack.declare({ other: provider(""), gpu: gpu({}, { provider: "${other}" }) });
  expect(await stack.fails("up")).toContain("apiKey is empty");
  stack.expectPosts(0);
});

test("two providers that share a key, and so a rate limit, both finish", async () => {
  const { stack, simulator } = await stackIn("YAML", { rentIntervalSeconds: 2 });
  const key = stack.env.PENDRA_API_KEY;
  const pair = (name) => fleet({ count: 2 }, { provider: `\${${name}}` });
  await stack.declare({ a: provider(key), b: provider(key), one: pair("a"), two: pair("b") }).passes("up");
  const statuses = simulator.received(POST).map(({ status }) => status);
  expect(statuses.filter((status) => status !== 429)).toEqual([202, 202, 202, 202]);
  stack.expectBilling(4);
  expect(readFileSync(stack.stateFile, "utf8")).not.toContain(key);
});

test("a GPU that adoptId moves from the dynamic provider, between providers and back keeps serving", async () => {
  const { stack, simulator } = await stackIn("dynamic", SAME_ORGANISATION);
  await stack.declare({ first: gpu() }).passes("up");
  const [adoptId] = stack.billingIds();
  stack.frontEnd = "YAML";
  await stack.declare({ second: gpu({ adoptId }) }).passes("up");
  const third = gpu({ adoptId }, { provider: "${other}" });
  await stack.declare({ other: provider("pdr_sk_two"), third }).passes("up");
  stack.frontEnd = "dynamic";
  await stack.declare({ third: gpu({ adoptId }) }).passes("up");
  expect(simulator.received(DELETE)).toEqual([]);
  stack.expectPosts(1);
  stack.expectBilling(1);
  await stack.destroyAll();
});

test("a Node.js stack that is rewritten in YAML keeps its GPUs, and its fleet still rolls", async () => {
  const { stack, simulator } = await stackIn("dynamic");
  const resources = (generation) => ({ gpu: gpu(), fleet: fleet({ count: 2, maxSurge: 1, generation }) });
  await stack.declare(resources(1)).passes("up");
  const before = stack.outputs();
  stack.frontEnd = "YAML";
  expect(await stack.declare(resources(1)).passes("preview")).not.toMatch(/replace|delete|Will rent/);

  let most = 0;
  simulator.onRequest = () => (most = Math.max(most, simulator.billing().length));
  await stack.declare(resources(2)).passes("up");
  expect(stack.outputs().gpu).toEqual({ ...before.gpu, rentalUrn: expect.stringContaining("index:Rental") });
  expect(most).toBe(4);
  stack.expectPosts(5);
  await stack.passes("up", "--refresh", "--expect-no-changes");
  await stack.destroyAll();
});

test("a rental that a killed Node.js run lost is taken back from YAML", async () => {
  const { stack } = await stackIn("dynamic");
  await killInPost(stack.declare({ gpu: gpu() }));
  stack.frontEnd = "YAML";
  expect(await stack.declare({ gpu: gpu() }).passes("up")).toContain("has been taken back");
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test("entries in state format 1 open from YAML", async () => {
  const { stack, simulator } = await stackIn("YAML");
  const fixture = (file) => read(`test/fixtures/state/1/${file}`);
  simulator.records.push(...JSON.parse(fixture("rentals.json")).simulatedRentals);
  stack.write("state.json", fixture("state.json"));
  await stack.run("pulumi", "stack", "import", "--file", "state.json");
  const everyInput = {
    gpuModelId: ["gpu_l40s_48", "gpu_l4_24"],
    models: ["qwen3.5:4b", "qwen3.6:27b"],
    name: "kept",
    maxPricePerHourGbp: 2,
    requirePlacement: { "operator.domicile": ["GB", "IE"], region: "uk-london" },
    drainSeconds: 5,
    whenStopped: "keep",
    generation: 3,
  };
  stack.declare({
    "every-input": gpu(everyInput, { customTimeouts: { create: "30m" } }),
    "fewest-inputs": gpu({ tierId: "global", gpuModelId: undefined, models: undefined }),
    fleet: fleet({ count: 2, gpuModelId: undefined, next: { count: 1, models: ["qwen3.6:27b"] } }),
  });
  await stack.passes("up");
  expect(simulator.received(DELETE)).toEqual([]);
  stack.expectPosts(0);
  stack.expectBilling(4);
  await stack.destroyAll();
});

test("the policy pack and orphans know the plugin's resources", async () => {
  const { stack, simulator } = await stackIn("YAML", {}, "@types");
  cpSync(join(ROOT, "examples/policy-pack"), join(stack.folder, "policies"), { recursive: true });
  stack.declare({ gpu: gpu({ tierId: "global" }, { retainOnDelete: true }) });
  const output = await stack.fails("up", "--policy-pack", "policies");
  expect(output).toContain('tierId is "global", and the allowed tiers are: uk_region');
  expect(output).toContain("Remove retainOnDelete");
  stack.expectPosts(0);

  await stack.declare({ gpu: gpu() }).passes("up");
  const stray = simulator.rent(L4);
  expect((await cliJson(stack, "orphans")).json.orphans.map(({ id }) => id)).toEqual([stray]);
});

test("every output and data source answers, and a replacement shows only its cause", async () => {
  const { stack, simulator } = await stackIn("YAML");
  const known = { id: "${gpu.rentalId}", workerId: "${gpu.workerId}" };
  const variables = {};
  const outputs = {};
  for (const [token, { inputs }] of Object.entries(schema.functions)) {
    const name = token.split(":").at(-1);
    const args = Object.fromEntries(inputs.required.map((input) => [input, known[input]]));
    variables[name] = { "fn::invoke": { function: token, arguments: args } };
    outputs[name] = `\${${name}}`;
  }
  for (const name of Object.keys(schema.resources["pendra:index:RentedGpu"].properties))
    outputs[name] = `\${gpu.${name}}`;
  await stack.declare({ gpu: gpu({ expireAfter: "8h" }) }, { variables, outputs }).passes("up");
  const got = stack.outputs();
  expect(Object.keys(outputs).filter((name) => got[name] == null)).toEqual([]);
  expect(got.getRental.result).toMatchObject({ id: simulator.ledger()[0].id, pricePerHourGbp: 1.15 });

  stack.declare({ gpu: gpu({ expireAfter: "9h", tierId: "global" }) }, { variables, outputs });
  const diff = await stack.passes("preview", "--diff");
  const [rental] = /pendra:index:Rental: \(replace\)[^]*?(?=pendra:index:Readiness: )/.exec(diff);
  expect(rental).toContain('tierId: "uk_region" => "global"');
  expect(rental).not.toMatch(/9h|__claim|formatVersion/);
});

test("when another resource fails, at most one more GPU is rented", async () => {
  const { stack, simulator } = await stackIn("plugin from Node.js", { rentIntervalSeconds: 3 });
  stack.declare({ fleet: fleet({ count: 5 }) });
  const program = readFileSync(join(stack.folder, "index.js"), "utf8");
  stack.write("index.js", `${program}\nnew Broken("broken");`);
  expect(await stack.fails("up")).toContain("It is broken");
  expect(simulator.ledger().length).toBeLessThanOrEqual(2);
  stack.expectBilling(simulator.ledger().length);
});

test("a GPU that is renamed with no alias is kept when the new one is skipped, and a destroy still stops it", async () => {
  const { stack, simulator } = await stackIn("plugin from Node.js");
  await stack.declare({ old: gpu() }).passes("up");
  stack.write(
    "index.js",
    `${readFileSync(join(stack.declare({}).folder, "index.js"), "utf8")}
    const inputs = { tierId: "uk_region", models: ["qwen3.5:4b"] };
    new pulumi.ComponentResource("pendra:index:RentedGpu", "renamed", inputs, { dependsOn: [new Broken("broken")] }, true);`,
  );
  await stack.fails("up", "--continue-on-error");
  expect(simulator.received(DELETE)).toEqual([]);
  await stack
    .declare({ renamed: gpu(), later: gpu({}, { dependsOn: [ref("renamed")] }) })
    .passes("destroy", "--run-program", "--continue-on-error");
  stack.expectBilling(0);
});

test("deletedWith is refused, and a saved plan holds", async () => {
  const { stack } = await stackIn("YAML");
  stack.declare({ other: provider("pdr_sk_other"), gpu: gpu({}, { deletedWith: "${other}" }) });
  expect(await stack.fails("up")).toContain("This GPU has the deletedWith option");
  stack.expectPosts(0);

  stack.env.PULUMI_EXPERIMENTAL = "true";
  await stack.declare({ gpu: gpu() }).passes("preview", "--save-plan", "plan.json");
  await stack.passes("up", "--plan", "plan.json");
  stack.expectBilling(1);
});

test("a rollout goes on past an old GPU that a later resource adopts", async () => {
  const { stack, simulator } = await stackIn("YAML");
  const rolling = (generation) => fleet({ count: 3, maxSurge: 1, generation });
  await stack.declare({ fleet: rolling(1) }).passes("up");
  const [{ id }] = simulator.ledger();
  await stack.declare({ fleet: rolling(2), legacy: gpu({ adoptId: id }) }).passes("up");
  expect(stack.billingIds()).toContain(id);
  stack.expectBilling(4);
});

async function killedOnSecondProvider(keys) {
  const { stack, simulator } = await stackIn("YAML", { keys });
  const first = {
    one: provider("pdr_sk_one"),
    two: provider("pdr_sk_two"),
    a: gpu({ whenStopped: "keep" }, { provider: "${one}" }),
  };
  await stack.declare(first).passes("up");
  const id = await killInPost(stack.declare({ ...first, b: gpu({}, { provider: "${two}" }) }));
  return { stack, simulator, first, id };
}

test("a rental that one provider lost is taken back by it, and not stopped by another", async () => {
  const { stack, id } = await killedOnSecondProvider(SAME_ORGANISATION.keys);
  await stack.passes("up");
  expect(stack.billingIds()).toContain(id);
  stack.expectPosts(2);
  stack.expectBilling(2);
});

test("an up that can't see another organisation's lost rental fails, and recover with its key stops it", async () => {
  const { stack, first } = await killedOnSecondProvider({
    pdr_sk_one: {},
    pdr_sk_two: { organisation: "two" },
  });
  expect(await stack.declare(first).fails("up")).toContain("may be another organisation's");
  stack.env.PENDRA_API_KEY = "pdr_sk_two";
  const { json } = await cliJson(stack, "status");
  expect(json.problems).toContainEqual(expect.objectContaining({ resource: "a", kind: "stopped" }));
  expect((await cliJson(stack, "recover", "--yes")).code).toBe(0);
  await stack.passes("up");
  stack.expectBilling(1);
});

test.each([
  ["has died", "fails"],
  ["serves", "passes"],
])(
  "when a renamed GPU under another organisation's key %s, the up that removes the old one %s",
  async (state, ends) => {
    const keys = { pdr_sk_main: {}, pdr_sk_two: { organisation: "research" } };
    const { stack, simulator } = await stackIn("YAML", { keys });
    await stack.declare({ old: gpu() }).passes("up");
    const [old] = stack.billingIds();
    simulator.nextBoot({}, { stall: "download" });
    const up = stack
      .declare({ other: provider("pdr_sk_two"), renamed: fleet({ count: 2 }, { provider: "${other}" }) })
      .begin("up");
    await until(() => /Readiness renamed-\d created/.test(up.output) && simulator.ledger().length === 3);
    if (state === "has died") simulator.stop(simulator.ledger()[1].id);
    simulator.release();
    expect((await up.finished).code === 0).toBe(ends === "passes");
    expect(stack.billingIds().includes(old)).toBe(ends === "fails");
    stack.expectBilling(2);
  },
);

test("an old GPU is stopped when its successor under another key has expired", async () => {
  const { stack, simulator } = await stackIn("YAML", SAME_ORGANISATION);
  const other = provider("pdr_sk_two");
  await stack.declare({ other, a: gpu({ expireAfter: "8h" }) }).passes("up");
  const a = gpu({ expireAfter: "8h", generation: 2 }, { provider: "${other}" });
  simulator.nextBoot({}, { failure: "No CUDA driver" });
  await stack.declare({ other, a, broken: gpu({}, { dependsOn: ["${a}"] }) }).fails("up");
  stack.expectBilling(2);
  simulator.advance(9 * 3_600_000);
  await stack.declare({ other, a }).passes("up");
  stack.expectBilling(0);
});

test("replaceWith another GPU replaces this one too", async () => {
  const { stack } = await stackIn("YAML");
  for (const generation of [1, 2])
    await stack
      .declare({ base: gpu({ generation }), follower: gpu({}, { replaceWith: ["${base}"] }) })
      .passes("up");
  stack.expectPosts(4);
  stack.expectBilling(2);
});

test("--replace and state taint of a component's own URN get new GPUs, and destroy --target stops none in silence", async () => {
  const { stack, simulator } = await stackIn("YAML");
  const [own, fleets] = [urnOf("gpu", "pendra:index:RentedGpu"), urnOf("fleet", "pendra:index:GpuFleet")];
  await stack.declare({ gpu: gpu(), fleet: fleet({ count: 1 }) }).passes("up");
  await stack.run("pulumi", "state", "taint", "--yes", fleets);
  await stack.passes("up", "--replace", own);
  expect(simulator.ledger().map(({ status }) => status)).toEqual([
    "stopped",
    "stopped",
    "running",
    "running",
  ]);
  await stack.passes("up", "--expect-no-changes");
  expect(await stack.fails("destroy", "--target", own)).toContain("pass --target-dependents");
  stack.expectBilling(2);
});

test("--exclude of a member that doesn't exist yet holds the fleet's dependant until the next up", async () => {
  const { stack } = await stackIn("YAML");
  const program = (count) => ({ chat: fleet({ count }), app: client(ref("chat", "workerIds")) });
  const stored = () => stack.entry("app", client().type).inputs.input;
  await stack.declare(program(0)).passes("up");
  const output = await stack.declare(program(1)).passes("up", "--exclude", "**::chat-0");
  expect(output).toContain("app depends on a GPU that this command doesn't create");
  expect(stored()).toEqual([]);
  expect(await stack.passes("up")).not.toContain("replace");
  expect(stored()).toEqual([expect.stringMatching(/^wrk-/)]);
});

test("a GPU whose price cap comes from an excluded member isn't rented without one", async () => {
  const { stack } = await stackIn("YAML");
  await stack.declare({ chat: fleet({ count: 0 }) }).passes("up");
  stack.declare({
    chat: fleet({ count: 1 }),
    capped: gpu({ maxPricePerHourGbp: ref("chat", "pricePerHourGbp") }),
  });
  const exclude = ["up", "--exclude", "**::chat-0", "--exclude-dependents"];
  expect(await stack.fails(...exclude)).toContain("Leave this out too");
  await stack.passes(...exclude, "--exclude", "**pendra:**::capped");
  stack.expectBilling(0);
});

test("a GPU that is given another organisation's provider is told how to move, and then does", async () => {
  const keys = { pdr_sk_main: {}, pdr_sk_two: { organisation: "research" } };
  const { stack, simulator } = await stackIn("YAML", { keys });
  await stack.declare({ gpu: gpu() }).passes("up");
  stack.declare({ other: provider("pdr_sk_two"), gpu: gpu({ generation: 2 }, { provider: "${other}" }) });
  const output = await stack.fails("up");
  await stack.passes("up", "--replace", /--replace '(.*?)'/.exec(output)[1]);
  expect(simulator.billing()).toMatchObject([{ organisation: "research" }]);
  stack.expectBilling(1);
});

test("the plugin sees what a transform does to a GPU's entries alone, and runs its hooks", async () => {
  const { stack, simulator } = await stackIn("plugin from Node.js");
  const program = (options) =>
    stack.program(`
      const onRental = (change) => [({ type, props, opts }) => type.endsWith(":Rental") ? { props, opts: { ...opts, ...change } } : undefined];
      const hook = (name) => new pulumi.ResourceHook(name, ({ type }) => require("fs").appendFileSync("hooks.txt", name + " " + type + "\\n"));
      new pulumi.ComponentResource("pendra:index:RentedGpu", "gpu", GPU, { ${options} }, true);`);
  stack.declare({});
  const refused = await program(`transforms: onRental({ deletedWith: group("cluster") })`).fails("up");
  expect(refused).toContain("This GPU has the deletedWith option");
  stack.expectPosts(0);

  const hooks = `hooks: { beforeCreate: [hook("before")], afterCreate: [hook("after")] }`;
  const output = await program(`${hooks}, transforms: onRental({ retainOnDelete: true })`).passes("up");
  expect(output).toContain("retainOnDelete leaves this GPU billing");
  expect(readFileSync(join(stack.folder, "hooks.txt"), "utf8")).toBe(
    "before pendra:index:Rental\nafter pendra:index:Readiness\n",
  );
  expect(simulator.billing()).toHaveLength(1);
});
