import { parseUrn } from "../component/names";
import { type Properties, UNKNOWN, unwrapSecrets, wrapSecret } from "../component/values";
import { fromStruct, messages, toStruct } from "./protocol";

export interface ProviderConfig {
  apiKey?: string;
  /** How a resource names this very provider. Older engines don't say. */
  reference?: string;
}

function keyOf({ apiKey }: Properties): string | undefined {
  const key = unwrapSecrets(apiKey);
  return key == null ? undefined : String(key);
}

/** The engine shows even a secret key as plain text here, and stores what it gets back. */
export function checkConfig(request: messages.CheckRequest): messages.CheckResponse {
  const news = fromStruct(request.getNews());
  const key = keyOf(news);
  const response = new messages.CheckResponse().setInputs(
    toStruct(key === undefined || key === UNKNOWN ? news : { ...news, apiKey: wrapSecret(key) }),
  );
  const isDefault = /^default(_\d.*)?$/.test(parseUrn(request.getUrn()).name);
  if (key?.trim() === "" && !isDefault) {
    const reason = "apiKey is empty. Give it the organisation's key, or leave it out to use PENDRA_API_KEY.";
    response.addFailures(new messages.CheckFailure().setProperty("apiKey").setReason(reason));
  }
  return response;
}

/** Never a replacement, which would replace every GPU when a key is rotated. */
export function diffConfig(request: messages.DiffRequest): messages.DiffResponse {
  const { DIFF_NONE, DIFF_SOME } = messages.DiffResponse.DiffChanges;
  const isSame = keyOf(fromStruct(request.getOlds())) === keyOf(fromStruct(request.getNews()));
  return new messages.DiffResponse()
    .setChanges(isSame ? DIFF_NONE : DIFF_SOME)
    .setDiffsList(isSame ? [] : ["apiKey"]);
}

export function readConfig(request: messages.ConfigureRequest): ProviderConfig {
  return {
    apiKey: keyOf(fromStruct(request.getArgs())),
    reference: request.hasUrn() ? `${request.getUrn()}::${request.getId() || UNKNOWN}` : undefined,
  };
}
