import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { attempt, PendraError } from "../base/errors";
import { pulumi } from "./cli";

const properties = z
  .record(z.string(), z.unknown())
  .nullish()
  .transform((given) => given ?? {});

const resource = z.object({
  urn: z.string(),
  type: z.string(),
  id: z.string().nullish(),
  parent: z.string().nullish(),
  provider: z.string().nullish(),
  inputs: properties,
  outputs: properties,
  /** It has been replaced, and is still to be deleted. */
  delete: z.boolean().nullish(),
  /** It has been deleted ahead of a replacement that is still to be made. */
  pendingReplacement: z.boolean().nullish(),
  retainOnDelete: z.boolean().nullish(),
  replaceWith: z.array(z.string()).nullish(),
  resourceHooks: z.record(z.string(), z.unknown()).nullish(),
});
const pending_operations = z.array(z.object({ type: z.string(), resource })).nullish();

// A stack with no resources must still show, by its manifest, that the file is a state at all. Older engines
// export a stack that was never deployed as null.
const exported = z.object({
  version: z.number(),
  deployment: z.union([
    z.object({ resources: z.array(resource), pending_operations }),
    z.object({ manifest: z.object({}), resources: z.null().optional(), pending_operations }),
    z.null(),
  ]),
});

const update = z.object({
  kind: z.string(),
  startTime: z.string(),
  result: z.string().nullish(),
  resourceChanges: z.record(z.string(), z.number()).nullish(),
});

/** One entry of a stack's state. A secret value in it is still encrypted. */
export type Resource = z.infer<typeof resource>;
/** One entry of a stack's history. */
export type Update = z.infer<typeof update>;

export interface Deployment {
  resources: Resource[];
  /** The creates that had begun, and not been recorded, when the state was saved. */
  pendingCreates: Resource[];
}

/** Reads stacks from their backend. With no name, it reads the current stack. */
export interface Backend {
  exportStack(stack?: string): Promise<Deployment>;
  /** The latest updates. */
  history(stack?: string): Promise<Update[]>;
  /** The full names of the backend's stacks, or of the current project's. */
  listStacks(scope: "backend" | "project"): Promise<string[]>;
}

export function parseDeployment(json: unknown, source: string): Deployment {
  const { data, error } = exported.safeParse(json);
  if (error) {
    throw new PendraError(
      `${source} isn't a Pulumi stack's state. Write one with \`pulumi stack export --file <file>\`.`,
    );
  }
  const operations = data.deployment?.pending_operations ?? [];
  return {
    resources: data.deployment?.resources ?? [],
    pendingCreates: operations.filter(({ type }) => type === "creating").map(({ resource }) => resource),
  };
}

export const stackFlag = (stack: string | undefined): string[] => (stack ? [`--stack=${stack}`] : []);

/** Through the Pulumi CLI, which can do all this while an update holds the stack's lock. */
export const cliBackend: Backend = {
  async exportStack(stack) {
    return parseDeployment(await readJson("stack", "export", ...stackFlag(stack)), "The exported stack");
  },
  async history(stack) {
    const json = await readJson("stack", "history", "--json", "--page-size=100", ...stackFlag(stack));
    const { data, error } = z.array(update).nullable().safeParse(json);
    if (error) throw new PendraError("`pulumi stack history --json` printed something other than a history.");
    return data ?? [];
  },
  async listStacks(scope) {
    const flags = scope === "backend" ? ["--all"] : [];
    const json = await readJson("stack", "ls", ...flags, "--fully-qualify-stack-names", "--json");
    const { data, error } = z.array(z.object({ name: z.string() })).safeParse(json);
    if (error)
      throw new PendraError("`pulumi stack ls --json` printed something other than a list of stacks.");
    return data.map(({ name }) => name);
  },
};

const MOST_ATTEMPTS = 5;

async function readJson(...args: string[]): Promise<unknown> {
  for (let attempts = 1; ; attempts++) {
    const text = await attempt(pulumi(...args));
    if (text instanceof PendraError) {
      // A file backend empties a side file for a moment each time that an update saves the state.
      if (!text.message.includes("EOF") || attempts === MOST_ATTEMPTS) throw text;
      await sleep(50 * attempts);
      continue;
    }
    try {
      return JSON.parse(text);
    } catch {
      throw new PendraError(`\`pulumi ${args.join(" ")}\` didn't print JSON.`);
    }
  }
}
