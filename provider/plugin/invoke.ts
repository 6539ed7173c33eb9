import { PendraError } from "../base/errors";
import { unwrapSecrets } from "../component/values";
import { findQuery } from "../queries";
import { Api, clientFor } from "../queries/api";
import type { ProviderConfig } from "./config";
import { fromStruct, messages, toStruct } from "./protocol";

/** Runs a data source. Pulumi's functions return objects, so the answer is under `result`. */
export async function invoke(
  request: messages.InvokeRequest,
  { apiKey }: ProviderConfig,
): Promise<messages.InvokeResponse> {
  const found = findQuery(request.getTok());
  if (!found) throw new PendraError(`Pendra has no data source named ${request.getTok()}.`);
  const args = unwrapSecrets(fromStruct(request.getArgs()));
  const result = await found.query.run(new Api(found.name, args, () => clientFor(apiKey)));
  return new messages.InvokeResponse().setReturn(toStruct({ result }));
}
