import { parseUrn } from "../component/names";
import { type Properties, UNKNOWN, unwrapSecrets, wrapSecret } from "../component/values";
import { checkResponse, fromStruct, messages } from "./protocol";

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
  const isDefault = /^default(_\d.*)?$/.test(parseUrn(request.getUrn()).name);
  const reason = "apiKey is empty. Give it the organisation's key, or leave it out to use PENDRA_API_KEY.";
  return checkResponse({
    inputs: key === undefined || key === UNKNOWN ? news : { ...news, apiKey: wrapSecret(key) },
    failures: key?.trim() === "" && !isDefault ? [{ property: "apiKey", reason }] : [],
  });
}

/** Never a replacement, which would replace every GPU when a key is rotated. */
export function diffConfig(request: messages.DiffRequest): messages.DiffResponse {
  const { DIFF_NONE, DIFF_SOME } = messages.DiffResponse.DiffChanges;
  const response = new messages.DiffResponse();
  const isSame = keyOf(fromStruct(request.getOlds())) === keyOf(fromStruct(request.getNews()));
  return isSame ? response.setChanges(DIFF_NONE) : response.setChanges(DIFF_SOME).setDiffsList(["apiKey"]);
}

export function readConfig(request: messages.ConfigureRequest): ProviderConfig {
  const reference = request.hasUrn() ? `${request.getUrn()}::${request.getId() || UNKNOWN}` : undefined;
  return { apiKey: keyOf(fromStruct(request.getArgs())), reference };
}
