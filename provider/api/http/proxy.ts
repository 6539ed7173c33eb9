import { PendraError } from "../../base/errors";
import type { Environment } from "../settings";

export interface Proxy {
  url: string;
  /** The hosts that are reached directly. */
  noProxy: string;
}

/** The proxy for https, read as curl and Go read it: an empty variable is unset, and no scheme means http. */
export function readProxy(env: Environment): Proxy | undefined {
  const name = ["https_proxy", "HTTPS_PROXY"].find((name) => env[name]?.trim());
  const typed = name && env[name]?.trim();
  if (!typed) return undefined;
  const url = URL.parse(typed.includes("://") ? typed : `http://${typed}`);
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    // The value is left out, since it may hold a password.
    throw new PendraError(
      `${name} isn't the address of an HTTP proxy. Write it as http://proxy.example.com:3128, or unset it.`,
    );
  }
  return { url: url.href, noProxy: env.no_proxy?.trim() || env.NO_PROXY?.trim() || "" };
}
