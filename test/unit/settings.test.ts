import { expect, test } from "vitest";
import { readSettings } from "../../provider/api/settings";

const KEY = { PENDRA_API_KEY: "pdr_sk_env" };

test("defaults are Pendra's, and config comes before the environment", () => {
  expect(readSettings(KEY)).toEqual({
    key: "pdr_sk_env",
    baseUrl: "https://api.pendra.ai/api/v1",
    rentIntervalMs: 60_000,
  });
  expect(readSettings(KEY, " pdr_sk_config\r\n")).toMatchObject({
    key: "pdr_sk_config",
    spareKey: "pdr_sk_env",
  });
  expect(readSettings({ ...KEY, PENDRA_BASE_URL: " ", PENDRA_RENT_INTERVAL_SECONDS: "" }, "  ")).toEqual(
    readSettings(KEY),
  );
});

test.each([
  ["http://127.0.0.1:8", "http://127.0.0.1:8/api/v1"],
  [" http://localhost:8/\n", "http://localhost:8/api/v1"],
  ["HTTP://LOCALHOST:8/API/V1/", "http://localhost:8/api/v1"],
  ["http://[::1]:8/api/v1", "http://[::1]:8/api/v1"],
  ["https://localhost/pendra", "https://localhost/pendra/api/v1"],
  ["https://localhost/pendra/api/v1//", "https://localhost/pendra/api/v1"],
])("the base URL %j means %s", (typed, meant) => {
  expect(readSettings({ ...KEY, PENDRA_BASE_URL: typed }).baseUrl).toBe(meant);
});

test.each([
  [{ PENDRA_API_KEY: "" }, /pendra:apiKey.*PENDRA_API_KEY/],
  [{ PENDRA_API_KEY: "pdr_sk_secret\r\nX-Other: 1" }, /holds a space/],
  [{ PENDRA_API_KEY: '"pdr_sk_secret"' }, /a quote/],
  [{ PENDRA_BASE_URL: "http://pendra.invalid" }, /loopback only/],
  [{ PENDRA_BASE_URL: "http://127.0.0.1.pendra.invalid" }, /loopback only/],
  [{ PENDRA_BASE_URL: "pendra.invalid" }, /isn't an https URL/],
  [{ PENDRA_BASE_URL: "https://user:secret@localhost" }, /password/],
  [{ PENDRA_RENT_INTERVAL_SECONDS: "1m" }, /Give a number/],
  [{ PENDRA_RENT_INTERVAL_SECONDS: "-1" }, /Give a number/],
])("%j is refused, without being repeated", (env, message) => {
  expect(() => readSettings({ ...KEY, ...env })).toThrow(message);
  expect(() => readSettings({ ...KEY, ...env })).not.toThrow(/sk_secret|:secret/);
});
