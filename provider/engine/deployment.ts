import { z } from "zod";
import { PendraError } from "../base/errors";

const properties = z
  .record(z.string(), z.unknown())
  .nullish()
  .transform((given) => given ?? {});

export const resource = z.object({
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
  protect: z.boolean().nullish(),
  replacementTrigger: z.unknown().optional(),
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

export const updateSchema = z.object({
  version: z.number().nullish(),
  kind: z.string(),
  startTime: z.string(),
  endTime: z.string().nullish(),
  /** It names the flags that the command was given, on current engines. */
  environment: z.record(z.string(), z.unknown()).nullish(),
  result: z.string().nullish(),
  resourceChanges: z.record(z.string(), z.number()).nullish(),
});

/** One entry of a stack's state. A secret value in it is still encrypted. */
export type Resource = z.infer<typeof resource>;
/** One entry of a stack's history. */
export type Update = z.infer<typeof updateSchema>;

export interface Deployment {
  resources: Resource[];
  /** The creates that had begun, and not been recorded, when the state was saved. */
  pendingCreates: Resource[];
  /** The same for deletes. The engine records each before it calls the provider. */
  pendingDeletes?: Resource[];
}

export function parseDeployment(json: unknown, source: string): Deployment {
  const { data, error } = exported.safeParse(json);
  const advice = "Write one with `pulumi stack export --file <file>`.";
  if (error) throw new PendraError(`${source} isn't a Pulumi stack's state. ${advice}`);
  const { resources, pending_operations: operations } = data.deployment ?? {};
  const pending = (kind: string): Resource[] =>
    operations?.filter(({ type }) => type === kind).map(({ resource }) => resource) ?? [];
  return {
    resources: resources ?? [],
    pendingCreates: pending("creating"),
    pendingDeletes: pending("deleting"),
  };
}
