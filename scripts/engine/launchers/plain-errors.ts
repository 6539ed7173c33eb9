// Preloaded into programs. In Node 20, colouring a stack trace with a frame in node_modules/@scope/file.ts
// loops until it runs out of string, so a program that throws takes 25 s to fail.
import util from "node:util";

const { inspect } = util;
const withoutColour = (value: unknown, ...rest: unknown[]): string =>
  value instanceof Error && typeof rest[0] === "object"
    ? inspect(value, { ...rest[0], colors: false })
    : (Reflect.apply(inspect, util, [value, ...rest]) as string);
util.inspect = Object.assign(withoutColour, inspect);
