import type { Api } from "./api";

export type Query<Result> = (api: Api) => Promise<Result>;

/** The prefix of the tokens under which Pulumi's mocks are asked for data. */
export const TOKEN_PREFIX = "pendra:index:";

/** Every data source by name, for the mocks to run against the simulator. */
export const queries = new Map<string, Query<unknown>>();
