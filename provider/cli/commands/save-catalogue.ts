import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import * as endpoints from "../../api/endpoints";
import { id, list } from "../../api/schemas/lenient";
import { type CommandResult, connect } from "../command";
import { couldNot, writeWhole } from "../files";
import { asJson } from "../terminal/output";

/** Writes the two files that `simulate` takes, so that a run with no key can preview at real prices. */
export async function run(folder: string): Promise<CommandResult> {
  const client = connect();
  const asSent = (endpoint: endpoints.Endpoint<unknown>, idField: string): Promise<object[]> =>
    client.call({
      ...endpoint,
      verbatim: true,
      // Neither endpoint has one, but its type would still tie the reply to the usual schema.
      gather: undefined,
      schema: list(z.looseObject({ [idField]: id })),
    });
  const [catalogue, models] = await Promise.all([
    asSent(endpoints.catalogue, "gpu_model_id"),
    asSent(endpoints.models, "model_id"),
  ]);
  const files = { catalogue: join(folder, "catalogue.json"), models: join(folder, "models.json") };
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw couldNot(`write to the folder "${folder}"`, error);
  }
  writeWhole({ [files.catalogue]: `${asJson(catalogue)}\n`, [files.models]: `${asJson(models)}\n` });
  const saved = `Saved ${catalogue.length} GPUs in ${files.catalogue}, and ${models.length} models in ${files.models}.`;
  return { json: files, text: () => [saved] };
}
