import { KEY, KEY_IN_PLAIN_TEXT, readBaseUrl } from "../api/settings";
import { isConfigSecret, plainErrors } from "./internals";
import * as pulumi from "./sdk";

/** The API key in the stack's config, if there is one. */
export function configKey(): string | undefined {
  const key = pulumi.getConfig(KEY);
  if (key?.trim() && !isConfigSecret(KEY)) throw new pulumi.RunError(KEY_IN_PLAIN_TEXT);
  return key;
}

/** Where the API, and inference, are. */
export function baseUrl(): string {
  return plainErrors(() => readBaseUrl(process.env));
}
