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
export const baseUrl = (): string => plainErrors(() => readBaseUrl(process.env));

/**
 * Pulumi's host for dynamic providers, as an explicit provider. Pass it as a GPU's or a fleet's `provider` where
 * `pulumi:disable-default-providers` is set. It uses the same key as the default one.
 *
 * @example
 * const provider = new pendra.DynamicProvider("pendra");
 * new pendra.RentedGpu("inference", { tierId: "uk_region" }, { provider });
 */
export class DynamicProvider extends pulumi.ProviderResource {
  constructor(name: string, opts: pulumi.ResourceOptions = {}) {
    // An explicit provider gets no stack config but what it is given.
    const key = configKey();
    super("pulumi-nodejs", name, key ? { [KEY]: pulumi.secret(key) } : {}, opts);
  }
}
