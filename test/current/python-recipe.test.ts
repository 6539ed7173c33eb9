import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, TOOLS } from "../../scripts/engine/install";
import { gpu, stackIn } from "../support/front-ends";
import { linkCommand } from "../support/workflows";

const VENV = join(TOOLS, "pulumi-python");

// CI's engine has no Python host, so the project that the recipe deploys here is in YAML.
test("the testing guide's recipe for Python passes, on a simulator of its own", async () => {
  const { stack, simulator } = await stackIn("YAML");
  await stack.run("python3", "-m", "venv", VENV);
  await stack.run(
    join(VENV, "bin/pip"),
    "install",
    "--quiet",
    "pytest",
    "-r",
    join(ROOT, "examples/python/requirements.txt"),
  );
  await linkCommand(stack);
  stack.declare({ gpu: gpu() }, { outputs: { worker_id: "${gpu.workerId}" } });
  const [, recipe] = /^```python\n([^]*?)^```/m.exec(readFileSync(join(ROOT, "docs/testing.md"), "utf8"));
  stack.write("test_stack.py", recipe);

  expect((await stack.run(join(VENV, "bin/pytest"))).stdout).toContain("1 passed");
  expect(simulator.requests).toEqual([]);
});
