import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/cli";
import { interceptProvidersExports, newCloudStack } from "../support/cloud";
import { extremes } from "../support/ledger";
import { L4 } from "../support/pendra";
import { killInPost, newSimulator, newStack, Stack, stackWithPredecessor } from "../support/stack";

const fleet = (args = "") => `new pendra.GpuFleet("fleet", { ...GPU, count: 3, ${args} });`;

test("a rollout keeps its bounds when the backend's path is relative and the program is in a subfolder", async () => {
  const simulator = await newSimulator({ rentIntervalSeconds: 0 });
  const stack = new Stack(simulator).link();
  delete stack.env.PULUMI_BACKEND_URL;
  const runtime = { name: "nodejs", options: { typescript: false } };
  stack.write(
    "Pulumi.yaml",
    JSON.stringify({ name: "test", runtime, backend: { url: "file://." }, main: "src/index.js" }),
  );
  stack.write("src/index.js", `require("../index.js");`);
  await stack.init();
  await stack.program(fleet("maxSurge: 1")).passes("up");

  const since = simulator.now();
  await stack.program(fleet("maxSurge: 1, generation: 2")).passes("up");
  expect(extremes(simulator.ledger(), since)).toEqual({ mostRented: 4, fewestServing: 3 });
  stack.expectPosts(6);
});

test("with pulumi started by its full path, an old GPU is kept until its successor serves, and then stopped", async () => {
  const { stack, simulator, old, successor } = await stackWithPredecessor();
  const folders = stack.env.PATH.split(delimiter);
  const hasPulumi = (folder) => existsSync(join(folder, "pulumi"));
  const pulumi = join(folders.find(hasPulumi), "pulumi");
  stack.env.PATH = folders.filter((folder) => !hasPulumi(folder)).join(delimiter);
  const up = () => stack.start(pulumi, ["up", "--yes", "--skip-preview"]).finished;

  simulator.setWorkerStatus(successor.workerId, "offline");
  expect((await up()).code).not.toBe(0);
  expect(stack.billingIds()).toContain(old.id);

  simulator.setWorkerStatus(successor.workerId, "healthy");
  expect(await up()).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([successor.id]);
});

test("after a kill, a passing fault of the backend rents no second GPU", async () => {
  const { stack, cloud } = await newCloudStack();
  const lost = await killInPost(stack.gpu());
  // The CLI asks four times before an export fails.
  let faults = 4;
  interceptProvidersExports(cloud, () => faults-- > 0 && 503);
  await stack.passes("up");
  expect(cloud.calls.filter(({ code }) => code === 503)).toHaveLength(4);

  expect(await cli(stack, ["recover", "--yes"])).toMatchObject({ code: 0 });
  expect(stack.billingIds()).toEqual([lost]);
  stack.expectPosts(1);
  stack.expectBilling(1);
});

test("while the state can't be read, up rents and stops nothing unless it is told to, and destroy goes on", async () => {
  const { stack, cloud } = await newCloudStack();
  await stack.program(fleet("count: 2")).passes("up");
  const before = stack.billingIds();
  interceptProvidersExports(cloud, () => 403);

  for (const count of [3, 1]) {
    expect(await stack.program(fleet(`count: ${count}`)).fails("up")).toContain(
      "PENDRA_UNSAFE_WITHOUT_STATE",
    );
    expect(stack.billingIds()).toEqual(before);
  }
  stack.expectPosts(2);

  stack.env.PENDRA_UNSAFE_WITHOUT_STATE = "true";
  await stack.program(fleet("count: 3")).passes("up");
  stack.expectBilling(3);
  delete stack.env.PENDRA_UNSAFE_WITHOUT_STATE;
  expect(await stack.destroyAll()).toContain("warning");
});

test("with PULUMI_SKIP_CHECKPOINTS, up is refused before the first POST, and destroy goes on", async () => {
  const { stack } = await newStack();
  stack.env.PULUMI_SKIP_CHECKPOINTS = "true";
  expect(await stack.program(fleet()).fails("up")).toContain("PULUMI_SKIP_CHECKPOINTS");
  stack.expectPosts(0);

  stack.env.PENDRA_UNSAFE_WITHOUT_STATE = "true";
  await stack.passes("up");
  stack.expectBilling(3);
  delete stack.env.PENDRA_UNSAFE_WITHOUT_STATE;
  await stack.destroyAll();
});

async function twoHolders(providerOptions) {
  const { stack, simulator } = await newStack();
  stack.program(`
    const inputs = { ...GPU, adoptId: "${simulator.rent(L4)}" };
    const first = new pendra.RentedGpu("first", inputs);
    new pendra.RentedGpu("second", inputs, { provider: new pendra.DynamicProvider("own", { ${providerOptions} }) });`);
  await stack.passes("up");
  stack.expectBilling(1);
  return stack;
}

test("destroy stops a rental that two providers hold, when one depends on the other's GPU", async () => {
  await (await twoHolders("dependsOn: [first]")).destroyAll();
});

test("destroy stops a rental that two providers hold, when the temporary folder can't be used", async () => {
  const stack = await twoHolders("");
  stack.env.TMPDIR = join(stack.folder, "package.json");
  await stack.destroyAll();
});
