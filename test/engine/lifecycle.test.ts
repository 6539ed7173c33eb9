import { expect, test } from "vitest";
import { DELETE, POST } from "../support/pendra";
import { newStack, READINESS, servingStack, urnOf } from "../support/stack";

test("preview, up, no false changes, replacement and destroy", async () => {
  const { stack, simulator } = await newStack();
  stack.gpu(`models: ["qwen3.5:4b", "qwen3.5:4b-q8_0"]`);

  const preview = await stack.passes("preview");
  expect(preview).toContain("Will rent NVIDIA L4 24GB in UK Hosted at £1.15 an hour");
  stack.expectPosts(0);

  const up = await stack.passes("up");
  expect(simulator.received(POST).map(({ body }) => body)).toEqual([
    {
      gpu_model_id: "gpu_l4_24",
      tier_id: "uk_region",
      models: ["qwen3.5:4b", "qwen3.5:4b-q8_0"],
      name: expect.stringMatching(/^test-dev-gpu-[0-9a-f]{8}$/),
    },
  ]);
  const [first] = simulator.ledger();
  expect(up).toContain(
    `Ready: qwen3.5:4b, qwen3.5:4b-q8_0 on gpu_l4_24 in uk_region at £1.15 an hour (rental ${first.id}).`,
  );
  expect(stack.outputs()).toMatchObject({
    id: first.id,
    workerId: first.workerId,
    workerName: first.name,
    apiOrigin: new URL(simulator.baseUrl).origin,
    rentalUrn: urnOf("gpu"),
  });
  expect(stack.entry("gpu", READINESS).outputs).toMatchObject({
    status: "running",
    placement: { delivered_tier_id: "uk_region", operator: { legal_entity: "Simulated Hosting Ltd" } },
    gpuModelId: "gpu_l4_24",
    gpuLabel: "NVIDIA L4 24GB",
    tierId: "uk_region",
    tierLabel: "UK Hosted",
    models: first.models,
    pricePerHourGbp: 1.15,
    createdAt: expect.stringMatching(/Z$/),
    startedAt: expect.stringMatching(/Z$/),
    inferenceUrl: simulator.baseUrl,
  });
  await stack.passes("up", "--expect-no-changes");

  // The cost moves, and both Pendra and the user reorder the models.
  simulator.advance(3_600_000);
  simulator.records[0].models.reverse();
  await stack.passes("refresh", "--expect-no-changes");
  await stack
    .gpu(`tierId: " UK_Region", models: ["QWEN3.5:4B-Q8_0\\r\\n", "qwen3.5:4b", "qwen3.5:4b"]`)
    .passes("preview", "--expect-no-changes");
  stack.expectPosts(1);

  const replacement = await stack.gpu(`gpuModelId: "gpu_l40s_48"`).passes("up");
  expect(replacement).toContain("at £1.90 an hour, in place of one at £1.15 an hour");
  const [old, successor] = simulator.ledger();
  expect(successor.gpuModelId).toBe("gpu_l40s_48");
  expect(successor.readyAt).toBeLessThanOrEqual(old.stoppedAt);
  stack.expectBilling(1);

  expect(await stack.destroyAll()).toMatch(
    new RegExp(`Stopped: qwen3.5:4b on gpu_l40s_48.*uk-london.*${successor.id}`),
  );
});

test("nothing that depends on a GPU starts before its models are ready", async () => {
  const { stack, simulator } = await newStack({
    speed: 1,
    rentIntervalSeconds: 0,
    boot: { phases: [["pulling_image", 1]], downloadDelaySeconds: 1, download: [[2, 100]] },
  });
  const output = await stack
    .program(
      `
      const holder = group("holder");
      const gpu = new pendra.RentedGpu("gpu", GPU, { parent: holder });
      const outputs = ["id", "urn", "workerId", "placement", "tierId", "models", "rentalUrn"];
      exports.resolvedAt = outputs.map((name) => gpu[name].apply(() => Date.now()));
      new Marker("by-output", { workerId: gpu.workerId });
      new Marker("by-gpu", {}, { dependsOn: [gpu] });
      new Marker("by-component", {}, { dependsOn: [holder] });
      new Marker("unrelated", {});`,
    )
    .passes("up");

  const [{ readyAt }] = simulator.ledger();
  for (const at of [
    ...stack.outputs().resolvedAt,
    ...["by-output", "by-gpu", "by-component"].map((name) => stack.markedAt(name)),
  ]) {
    expect(at).toBeGreaterThanOrEqual(readyAt);
  }
  expect(stack.markedAt("unrelated")).toBeLessThan(readyAt);
  expect(output).toMatch(/Readiness gpu creating .* downloading models: \d+%/);
  stack.expectBilling(1);
});

test("a new key, timeout, name or drainSeconds keeps the rental, and destroy drains it", async () => {
  const { stack, simulator, id } = await servingStack();
  simulator.keys = { pdr_sk_rotated: {} };
  stack.env.PENDRA_API_KEY = "pdr_sk_rotated";
  await stack.gpu("", `customTimeouts: { create: "1h" }`).passes("up", "--expect-no-changes");

  const output = await stack.gpu(`drainSeconds: "100", name: "renamed"`).passes("up");
  expect(output).toContain("name applies from the next one");
  expect(stack.entry("gpu")).toMatchObject({ id, outputs: { drainSeconds: "100" } });
  stack.expectPosts(1);
  expect(simulator.received(DELETE)).toEqual([]);

  const finish = simulator.beginRequest(simulator.ledger()[0].workerId);
  simulator.onRequest = () => {
    if (simulator.received("GET /usage/inflight").length === 3) finish();
  };
  await stack.destroyAll();
  expect(simulator.received("GET /usage/inflight")).toHaveLength(4);
});
