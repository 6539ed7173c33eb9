import { createHash } from "node:crypto";
import { SECOND } from "../base/clock";
import { PendraError } from "../base/errors";

export type Environment = Record<string, string | undefined>;

export interface Settings {
  key: string;
  /** The environment's key, when stack config supplied another. */
  spareKey?: string;
  /** Ends in `/api/v1`. */
  baseUrl: string;
  rentIntervalMs: number;
}

const DEFAULT_BASE_URL = "https://api.pendra.ai/api/v1";

const MISSING_KEY =
  "No Pendra API key is set. Run `pulumi config set --secret pendra:apiKey`, or set PENDRA_API_KEY.";

export const KEY = "pendra:apiKey";

export const KEY_IN_PLAIN_TEXT =
  `${KEY} is stored in plain text. Run \`pulumi config set --secret ${KEY}\`, ` +
  "and replace the key if the stack's config file has been shared.";

const tidy = (value: string | undefined): string | undefined => value?.trim() || undefined;

export function readSettings(env: Environment, configKey?: string): Settings {
  const key = chooseKey(env, configKey);
  if (!key) throw new PendraError(MISSING_KEY);
  if (!isKey(key)) {
    throw new PendraError(
      `${tidy(configKey) ? "pendra:apiKey" : "PENDRA_API_KEY"} holds a space, a quote or another character ` +
        "that no key has. Set it to the key alone, as Pendra's console shows it.",
    );
  }
  const envKey = tidy(env.PENDRA_API_KEY);
  const spareKey = envKey && envKey !== key && isKey(envKey) ? envKey : undefined;
  return { key, spareKey, baseUrl: readBaseUrl(env), rentIntervalMs: readRentIntervalMs(env) };
}

export function chooseKey(env: Environment, configKey?: string): string | undefined {
  return tidy(configKey) ?? tidy(env.PENDRA_API_KEY);
}

const isKey = (key: string): boolean => /^[!-~]+$/.test(key) && !/["'\\]/.test(key);

/** Tells keys apart, in state and in messages, without revealing them. */
export function fingerprint(key: string): string {
  return createHash("sha256").update(key).digest("hex").slice(0, 12);
}

export function readBaseUrl(env: Environment): string {
  const url = URL.parse(tidy(env.PENDRA_BASE_URL) ?? DEFAULT_BASE_URL);
  // The value is left out of these messages, since it may hold a password.
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw new PendraError(`PENDRA_BASE_URL isn't an https URL. Unset it, or follow ${DEFAULT_BASE_URL}.`);
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new PendraError("PENDRA_BASE_URL has a user name, password, query or fragment. Remove it.");
  }
  if (url.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) {
    throw new PendraError(
      "PENDRA_BASE_URL uses plain http, which would expose the key. Use https; http is for loopback only.",
    );
  }
  const prefix = url.pathname.split("/").filter(Boolean).join("/");
  return `${url.origin}/${prefix.replace(/(^|\/)api\/v1$/i, "")}`.replace(/\/?$/, "/api/v1");
}

export function originOf(inferenceUrl: string): string {
  return inferenceUrl.replace(/\/api\/v1$/, "");
}

export function readRentIntervalMs(env: Environment): number {
  const text = tidy(env.PENDRA_RENT_INTERVAL_SECONDS) ?? "60";
  const seconds = Number(text);
  if (!(seconds >= 0 && seconds <= 3600)) {
    throw new PendraError(
      `PENDRA_RENT_INTERVAL_SECONDS is "${text}". Give a number from 0 to 3600, or unset it for Pendra's 60.`,
    );
  }
  return seconds * SECOND;
}
