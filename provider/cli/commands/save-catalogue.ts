import { mkdirSync } from "node:fs";
import { join } from "node:path";
import * as endpoints from "../../api/endpoints";
import { messageOf, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import type { CommandResult } from "../exit-codes";
import { asSent } from "../files/saved-stock";
import { writeWhole } from "../files/write";
import { connect } from "../organisation/connect";
import { asJson } from "../terminal/output";

/** Writes the two files that `simulate` takes, so that a run with no key can preview at real prices. */
export async function run(folder: string): Promise<CommandResult> {
  const { client } = connect();
  const [catalogue, models] = await Promise.all([
    client.call({ ...endpoints.catalogue, verbatim: true, schema: asSent("gpu_model_id") }),
    client.call({ ...endpoints.models, verbatim: true, schema: asSent("model_id") }),
  ]);
  const files = { catalogue: join(folder, "catalogue.json"), models: join(folder, "models.json") };
  try {
    mkdirSync(folder, { recursive: true });
  } catch (error) {
    throw new PendraError(`Couldn't write to the folder "${folder}": ${messageOf(error)}.`);
  }
  writeWhole({ [files.catalogue]: `${asJson(catalogue)}\n`, [files.models]: `${asJson(models)}\n` });
  const saved = `Saved ${catalogue.length} GPUs in ${files.catalogue}, and ${models.length} models in ${files.models}.`;
  return { json: files, text: () => printable(saved) };
}
