import * as pulumi from "@pulumi/pulumi";
import * as pendra from "pulumi-pendra";

const config = new pulumi.Config();
const model = config.get("model") ?? "qwen3.6:27b-q8_0";
// Apps get a key of their own, which can't rent: pulumi config set --secret appKey
const appKey = config.requireSecret("appKey");

// With no gpuModelId, this is the cheapest GPU in the tier that has the memory for the model.
const gpu = new pendra.RentedGpu("inference", { tierId: "global", models: [model], maxPricePerHourGbp: 2 });

async function ask(url: string, key: string, question: string): Promise<string | undefined> {
  const reply = await fetch(`${url}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify({ model, messages: [{ role: "user", content: question }] }),
  });
  if (!reply.ok) throw new pulumi.RunError(`The model didn't answer: HTTP ${reply.status}.`);
  const { choices } = (await reply.json()) as { choices: { message: { content: string } }[] };
  return choices[0]?.message.content;
}

export const gpuLabel = gpu.gpuLabel;
export const pricePerHourGbp = gpu.pricePerHourGbp;

// inferenceUrl resolves only when the model can serve, so what consumes it needs no retry loop.
export const answer = pulumi.unsecret(
  pulumi
    .all([gpu.inferenceUrl, appKey])
    .apply(async ([url, key]) => (pulumi.runtime.isDryRun() ? undefined : ask(url, key, "Are you ready?"))),
);
