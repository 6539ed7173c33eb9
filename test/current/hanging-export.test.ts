import { expect, test } from "vitest";
import { interceptProvidersExports, newCloudStack } from "../support/cloud";

// In a file of its own, so that other tests run while it waits out the export's timeout.
test("destroy goes on, with a warning, when the export hangs", async () => {
  const { stack, cloud } = await newCloudStack();
  await stack.gpu().passes("up");
  interceptProvidersExports(cloud, () => new Promise(() => {}));
  expect(await stack.destroyAll()).toContain("warning");
  expect(cloud.calls.filter(({ code }) => code === undefined)).not.toEqual([]);
});
