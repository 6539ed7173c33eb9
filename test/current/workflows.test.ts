import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newCloudStack } from "../support/cloud";
import { runScriptOf } from "../support/workflows";

test("the scheduled teardown picks its organisation's stale pull request stacks, and none that is in use", async () => {
  const { stack, cloud } = await newCloudStack();
  const updated = (name, hoursAgo, result) => {
    const added = cloud.addStack(name);
    added.start(added.prepare("update", {}));
    added.history[0].startTime -= hoursAgo * 3600;
    if (result) added.finish(result);
  };
  updated("acme/test/pr-1", 3, "succeeded");
  updated("acme/test/pr-2", 1, "succeeded");
  // One is being updated, and the other's update was killed. Pulumi Cloud lists both alike.
  updated("acme/test/pr-3", 0);
  updated("acme/test/pr-4", 3);
  cloud.addStack("acme/test/pr-5");
  for (const name of ["acme/test/my-pr-6", "acme/other/pr-7", "rival/test/pr-8"])
    updated(name, 3, "succeeded");

  Object.assign(stack.env, { ORGANISATION: "acme", GITHUB_OUTPUT: join(stack.folder, "output") });
  expect(await runScriptOf("leftover-teardown.yml", stack)).toMatchObject({ code: 0 });
  expect(readFileSync(stack.env.GITHUB_OUTPUT, "utf8")).toBe('numbers=["1","4"]\n');
});
