import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as endpoints from "../../api/endpoints";
import { messageOf, PendraError } from "../../base/errors";
import { printable } from "../../base/text";
import { EXIT } from "../exit-codes";
import { asSent } from "../files/saved-stock";
import { connect } from "../organisation/connect";
import { printJson } from "../terminal/output";

export interface SaveCatalogueOptions {
  json?: boolean;
}

/** Writes the two files that `simulate` takes, so that a run with no key can preview at real prices. */
export async function saveCatalogue(folder: string, options: SaveCatalogueOptions): Promise<number> {
  const { client } = connect();
  // Both are read before either is written, so that a failure leaves the old pair as it was.
  const [catalogue, models] = await Promise.all([
    client.call({ ...endpoints.catalogue, verbatim: true, schema: asSent("gpu_model_id") }),
    client.call({ ...endpoints.models, verbatim: true, schema: asSent("model_id") }),
  ]);
  const files = { catalogue: join(folder, "catalogue.json"), models: join(folder, "models.json") };
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(files.catalogue, `${JSON.stringify(catalogue, null, 2)}\n`);
    writeFileSync(files.models, `${JSON.stringify(models, null, 2)}\n`);
  } catch (error) {
    throw new PendraError(`Couldn't write to the folder "${folder}": ${messageOf(error)}.`);
  }

  const saved = `Saved ${catalogue.length} GPUs in ${files.catalogue}, and ${models.length} models in ${files.models}.`;
  if (options.json) printJson(files);
  else console.log(printable(saved));
  return EXIT.ok;
}
