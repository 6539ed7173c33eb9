import { readFileSync } from "node:fs";
import { join } from "node:path";

type Schema = { version: string; resources: Record<string, { properties: object }> };

/** The build derives it from the types and doc comments of the Node.js interface. */
export const schemaText = readFileSync(join(__dirname, "schema.json"), "utf8");
export const schema = JSON.parse(schemaText) as Schema;
