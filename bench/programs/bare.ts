// The baseline: a dynamic provider as one would write it by hand. One resource, a POST that obeys
// Retry-After, then a poll every 5 s.
import * as pulumi from "@pulumi/pulumi";

interface Rental {
  id: string;
  status: string;
  connected: boolean;
  model_download: unknown;
  worker_id: string;
}

function call(method: string, path: string, body?: object): Promise<Response> {
  return fetch(`${process.env.PENDRA_BASE_URL}/compute/instances${path}`, {
    method,
    headers: { authorization: `Bearer ${process.env.PENDRA_API_KEY}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
}

function sleep(seconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}

const provider: pulumi.dynamic.ResourceProvider = {
  async create({ order }: { order: object }) {
    let reply = await call("POST", "", order);
    while (reply.status === 429) {
      await sleep(Number(reply.headers.get("retry-after")));
      reply = await call("POST", "", order);
    }
    let rental = (await reply.json()) as Rental;
    while (rental.status !== "running" || !rental.connected || rental.model_download) {
      await sleep(5);
      rental = (await (await call("GET", `/${rental.id}`)).json()) as Rental;
    }
    return { id: rental.id, outs: { order, workerId: rental.worker_id } };
  },
  async delete(id: string) {
    await call("DELETE", `/${id}`);
  },
};

class Gpu extends pulumi.dynamic.Resource {
  declare readonly workerId: pulumi.Output<string>;
}

const order = { gpu_model_id: "gpu_l4_24", tier_id: "uk_region", models: ["qwen3.5:4b"] };
const gpus = Array.from(
  { length: Number(process.env.GPUS) },
  (_, index) => new Gpu(provider, `gpu-${index}`, { order, workerId: undefined }),
);

export const workerIds = gpus.map((gpu) => gpu.workerId);
