import { once } from "node:events";
import { accessSync, constants as access, existsSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { spawn } from "cross-spawn";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { messageOf, PendraError } from "../../base/errors";
import type { RentalRecord } from "../../testing/simulator/rental";
import { type Simulator, startSimulator } from "../../testing/simulator/server";
import { EXIT } from "../exit-codes";
import { readJsonFile } from "../files/json-file";
import { savedCatalogue, savedModels } from "../files/saved-stock";
import { note, printJson } from "../terminal/output";

export interface SimulateOptions {
  speed: number;
  port?: number;
  catalogue?: string;
  models?: string;
  save: string | false;
  json?: boolean;
}

const savedRentals = z.object({
  simulatedRentals: z.array(z.custom<RentalRecord>((record) => typeof record === "object")),
});

export async function simulate(command: string[], options: SimulateOptions): Promise<number> {
  const { speed, port, save } = options;
  const catalogue = options.catalogue
    ? load(options.catalogue, savedCatalogue, "a reply of GET /compute/catalogue")
    : undefined;
  const models = options.models
    ? load(options.models, savedModels, "a reply of GET /compute/models")
    : undefined;
  const earlier =
    save && existsSync(save) ? load(save, savedRentals, "a file that simulate saved").simulatedRentals : [];
  if (save) requireWritable(save);

  // Any key is accepted, since a stack's config may hold one that the environment can't override.
  const simulator = await startSimulator({ speed, port, catalogue, models, acceptAnyKey: true }).catch(
    (error: unknown) => {
      throw new PendraError(`The simulator couldn't listen: ${messageOf(error)}. Choose another --port.`);
    },
  );
  simulator.records.push(...earlier);
  if (save) keepSaved(simulator, save);
  try {
    return await (command.length > 0 ? runAround(simulator, command) : runAlone(simulator, options));
  } finally {
    await simulator.close();
  }
}

function load<T>(file: string, schema: z.ZodType<T>, what: string): T {
  const { data, error } = schema.safeParse(readJsonFile(file));
  if (error)
    throw new PendraError(
      `${file} isn't ${what}: ${error.issues[0]?.path.join(".") || "the whole"}: ${error.issues[0]?.message}.`,
    );
  return data;
}

function requireWritable(file: string): void {
  try {
    accessSync(dirname(file), access.W_OK);
  } catch (error) {
    throw new PendraError(
      `Couldn't write ${file}: ${messageOf(error)}. Choose another --save, or add --no-save.`,
    );
  }
}

/** So that `up` in one run and `destroy` in the next see the same rentals. */
function keepSaved(simulator: Simulator, file: string): void {
  simulator.onRequest = ({ route, status }) => {
    if (!/^(POST|DELETE) \/compute/.test(route) || status >= 300) return;
    writeFileAtomic.sync(file, JSON.stringify({ simulatedRentals: simulator.records }));
  };
}

async function runAlone(simulator: Simulator, { json }: SimulateOptions): Promise<number> {
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  note("Simulating Pendra until Ctrl-C. Set these where you run Pulumi:");
  if (json) printJson(simulator.env);
  else for (const [name, value] of Object.entries(simulator.env)) console.log(`export ${name}=${value}`);
  await stopped;
  return EXIT.ok;
}

async function runAround(simulator: Simulator, [program = "", ...args]: string[]): Promise<number> {
  const child = spawn(program, args, { env: { ...process.env, ...simulator.env }, stdio: "inherit" });
  // A terminal's Ctrl-C reaches the command itself, which needs the simulator while it winds down.
  process.on("SIGINT", () => undefined).on("SIGTERM", () => child.kill("SIGTERM"));
  const [code, signal] = (await once(child, "exit").catch((error: unknown) => {
    throw new PendraError(`Couldn't run ${program}: ${messageOf(error)}.`);
  })) as [number | null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}
