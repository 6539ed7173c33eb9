import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT } from "../../scripts/engine/install";
import { gpu, portableStack } from "../support/front-ends";
import { newSimulator, Stack } from "../support/stack";

const scratch = mkdtempSync(join(tmpdir(), "pendra-pack-"));
const tool = (name) => join(ROOT, "node_modules/.bin", name);
const versionOf = (name) =>
  JSON.parse(readFileSync(join(ROOT, "node_modules", name, "package.json"), "utf8")).version;
const SDK = `@pulumi/pulumi@${versionOf("@pulumi/pulumi")}`;
let tarball, packed;

beforeAll(() => {
  [packed] = JSON.parse(
    execFileSync("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", scratch], {
      cwd: ROOT,
      encoding: "utf8",
    }),
  );
  tarball = join(scratch, packed.filename);
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const BODY = `
  const gpu = new pendra.RentedGpu("gpu", { tierId: "uk_region", models: ["qwen3.5:4b"] });
  const cost = pendra.getRentalOutput({ id: gpu.id }).pricePerHourGbp;`;
const COMMONJS = `const pendra = require("pulumi-pendra"); ${BODY} exports.workerId = gpu.workerId; exports.price = cost;`;
const MODULE = `import * as pendra from "pulumi-pendra"; ${BODY} export const workerId = gpu.workerId, price = cost;`;
const project = (options, main = "") =>
  `name: test\nruntime: { name: nodejs, options: { ${options} } }\n${main && `main: ${main}`}\n`;

async function installed(...packages) {
  const stack = new Stack(await newSimulator());
  await stack.run("npm", "install", "--prefer-offline", tarball, SDK, ...packages);
  return stack;
}

async function expectLifecycle(stack) {
  await stack.init();
  await stack.passes("up");
  expect(stack.outputs()).toEqual({ workerId: stack.simulator.billing()[0].workerId, price: 1.15 });
  await stack.passes("up", "--refresh", "--expect-no-changes");
  await stack.destroyAll();
}

test("the package holds only what users need, and passes publint and Are the Types Wrong", async () => {
  const strays = packed.files
    .map(({ path }) => path)
    .filter(
      (path) =>
        !/^(dist\/.*\.(js|d\.ts)|dist\/plugin\/schema\.json|plugin\/[\w.-]+|(docs\/[\w-]+|README|CHANGELOG)\.md|docs\/scaling\.svg|LICENSE|package\.json)$/.test(
          path,
        ),
    );
  expect(strays).toEqual([]);
  const stack = new Stack(await newSimulator());
  await stack.run(tool("publint"), "--strict", tarball);
  await stack.run(tool("attw"), tarball);
});

test("CommonJS, with npm, and the command", async () => {
  const stack = await installed();
  stack.write("index.js", COMMONJS);
  await expectLifecycle(stack);
  expect((await stack.run("npx", "--no", "--", "pulumi-pendra", "orphans")).stdout).toContain("No orphans");
});

test("the oldest SDK that the package allows", async () => {
  const { peerDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const stack = new Stack(await newSimulator());
  const oldest = `@pulumi/pulumi@${peerDependencies["@pulumi/pulumi"].replace(">=", "")}`;
  await stack.run("npm", "install", "--prefer-offline", tarball, oldest);
  stack.write("index.js", COMMONJS);
  await expectLifecycle(stack);
});

test("ESM, with named imports", async () => {
  const stack = await installed();
  await stack.run("npm", "pkg", "set", "type=module");
  stack.write(
    "index.js",
    MODULE.replace("* as pendra", "{ RentedGpu, getRentalOutput }").replaceAll("pendra.", ""),
  );
  await expectLifecycle(stack);
});

test.each([
  ["ts-node", ["ts-node@10", "typescript@6", "@types/node@26"], "typescript: true"],
  ["the TypeScript that comes with Pulumi", [], "typescript: true"],
  ["tsx", ["tsx@4"], 'typescript: false, nodeargs: "--import tsx"'],
])("TypeScript, with %s", async (_, packages, options) => {
  const stack = await installed(...packages);
  stack.write("Pulumi.yaml", project(options, "index.ts"));
  stack.write("index.ts", MODULE);
  await expectLifecycle(stack);
});

test("a minified bundle", async () => {
  const stack = await installed();
  const stdin = { contents: MODULE, resolveDir: stack.folder };
  buildSync({
    stdin,
    outfile: join(stack.folder, "index.js"),
    bundle: true,
    minify: true,
    keepNames: true,
    platform: "node",
    external: ["@pulumi/pulumi"],
  });
  await expectLifecycle(stack);
});

test("pnpm", async () => {
  const stack = new Stack(await newSimulator());
  await stack.run(tool("pnpm"), "add", "--ignore-scripts", "--prefer-offline", tarball, SDK);
  stack.write("index.js", COMMONJS);
  await expectLifecycle(stack);
});

test.each([
  ["npm", (stack) => stack.run("npm", "install", "--prefer-offline", tarball, SDK)],
  ["pnpm", (stack) => stack.run(tool("pnpm"), "add", "--ignore-scripts", "--prefer-offline", tarball, SDK)],
])("the plugin, installed with %s", async (_, install) => {
  const stack = portableStack("plugin from Node.js", await newSimulator());
  await install(stack);
  await stack.init();
  await stack.declare({ gpu: gpu() }).passes("up");
  stack.expectBilling(1);
  await stack.destroyAll();
});

test("an npm workspace, with the packages at its root", async () => {
  const stack = new Stack(await newSimulator());
  stack.write("package.json", '{ "private": true, "workspaces": ["infra"] }');
  stack.write("infra/package.json", '{ "name": "infra", "version": "1.0.0" }');
  stack.write("infra/index.js", COMMONJS);
  stack.write("Pulumi.yaml", project("typescript: false", "infra/"));
  await stack.run("npm", "install", "--prefer-offline", "--workspace", "infra", tarball, SDK);
  await expectLifecycle(stack);
});

test("an install from a git URL", async () => {
  const repository = join(scratch, "repository");
  const git = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8" });
  for (const file of git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").trim().split("\n"))
    cpSync(join(ROOT, file), join(repository, file));
  git(repository, "init", "--quiet");
  git(repository, "add", ".");
  git(
    repository,
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--quiet",
    "--message",
    "Test",
  );

  const stack = new Stack(await newSimulator());
  await stack.run("npm", "install", "--prefer-offline", `git+file://${repository}`, SDK);
  stack.write("index.js", COMMONJS);
  await expectLifecycle(stack);
});

test("two inline stacks run at once in one process, and a new process destroys them", async () => {
  const stack = await installed();
  const { simulator } = stack;
  const script = (body) => `
    const { LocalWorkspace } = require("@pulumi/pulumi/automation");
    const pendra = require("pulumi-pendra");
    const workDir = process.cwd();
    Promise.all(["one", "two"].map(async (stackName) => { ${body} })).catch((error) => { console.error(error); process.exit(1); });`;

  // Neither stack's first GPU can boot until the other's has been rented, so a gate that they shared would show.
  simulator.boot = { stall: "boot" };
  simulator.onRequest = () => simulator.ledger().length === 4 && simulator.release();
  const program = `async () => ({ ids: new pendra.GpuFleet("fleet", { count: 2, tierId: "global" }).workerIds })`;
  stack.write(
    "up.js",
    script(
      `await (await LocalWorkspace.createStack({ stackName, projectName: "test", program: ${program} }, { workDir })).up({ parallel: 2 });`,
    ),
  );
  await stack.run("node", "up.js");
  expect(
    simulator
      .billing()
      .map(({ name }) => name.slice(0, -9))
      .sort(),
  ).toEqual(["test-one-fleet-0", "test-one-fleet-1", "test-two-fleet-0", "test-two-fleet-1"]);

  stack.write(
    "destroy.js",
    script("await (await LocalWorkspace.selectStack({ stackName, workDir })).destroy();"),
  );
  await stack.run("node", "destroy.js");
  expect(simulator.billing()).toEqual([]);
});
