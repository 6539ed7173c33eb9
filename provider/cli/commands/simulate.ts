import { once } from "node:events";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { spawn } from "cross-spawn";
import { z } from "zod";
import { id, price, unwrap } from "../../api/schemas/lenient";
import { isObject } from "../../base/collections";
import { messageOf, PendraError } from "../../base/errors";
import { quote } from "../../base/text";
import { faultyField } from "../../base/validation";
import type { RentalRecord } from "../../testing/simulator/rental";
import { type Simulator, startSimulator } from "../../testing/simulator/server";
import { couldNot, readJsonFile, writeWhole } from "../files";
import { asJson, note, print } from "../terminal/output";

interface Options {
  speed: number;
  port?: number;
  catalogue?: string;
  models?: string;
  load?: number;
  loadModel: string;
  offline?: string;
  save: string | false;
  json?: boolean;
}

// People edit the saved catalogue, so a price that can't be read is an error, and isn't passed over.
const inPounds = price.pipe(z.number({ error: "must be a number of pounds, such as 1.15" }));
const listOfRows = <T extends z.ZodRawShape>(shape: T): z.ZodType<z.infer<z.ZodObject<T, z.core.$loose>>[]> =>
  z.preprocess((rows) => unwrap(rows) ?? [], z.array(z.looseObject(shape)));
const savedCatalogue = listOfRows({
  gpu_model_id: id,
  tiers: listOfRows({ tier_id: id, price_per_hour_gbp: inPounds }),
});
const savedModels = listOfRows({ model_id: id, variants: listOfRows({ variant_id: id }) });
const savedRun = z.object({
  port: z.int().min(1).max(65_535).optional(),
  simulatedRentals: z.array(z.custom<RentalRecord>((record) => isObject(record) && isObject(record.boot))),
});

export async function run(command: string[], options: Options): Promise<number> {
  const { speed, save } = options;
  const catalogue = load(options.catalogue, savedCatalogue, "a reply of GET /compute/catalogue");
  const models = load(options.models, savedModels, "a reply of GET /compute/models");
  const earlier = save && existsSync(save) ? load(save, savedRun, "a file that simulate saved") : undefined;

  // Any key is accepted, since a stack's config may hold one that the environment can't override.
  const start = (port?: number): Promise<Simulator> =>
    startSimulator({ speed, port, catalogue, models, acceptAnyKey: true });
  // A stack stores the simulator's address, so the port is kept from one run to the next.
  const simulator = await start(options.port ?? earlier?.port).catch((error: unknown) => {
    const problem = `The simulator couldn't listen: ${messageOf(error)}.`;
    if (options.port !== undefined) throw new PendraError(`${problem} Choose another --port.`);
    note(`${problem} This run uses another port, so the stack's URLs will change.`);
    return start();
  });
  const port = options.port || earlier?.port || Number(new URL(simulator.baseUrl).port);
  let isSaved = port === earlier?.port;
  // So that `up` in one run and `destroy` in the next see the same rentals.
  const keep = (): void => {
    if (save && !isSaved)
      writeWhole({ [save]: JSON.stringify({ port, simulatedRentals: simulator.records }) });
    isSaved = true;
  };
  simulator.records.push(...(earlier?.simulatedRentals ?? []));
  simulator.onRequest = ({ route, status }) => {
    if (!/^(POST|DELETE) \/compute/.test(route) || status >= 300) return;
    isSaved = false;
    // The request has taken effect, so it is answered. A write that fails again at the end fails the run.
    try {
      keep();
    } catch (error) {
      note(messageOf(error));
    }
  };
  try {
    if (options.offline !== undefined) {
      const name = options.offline.trim().toLowerCase();
      const gpu = simulator.billing().find((each) => each.name?.toLowerCase() === name);
      if (!gpu?.workerId)
        throw new PendraError(`No running worker is named ${quote(name)}. status lists them.`);
      simulator.setWorkerStatus(gpu.workerId, "offline");
      isSaved = false;
    }
    keep();
    if (options.load !== undefined)
      simulator.playTraffic({ busySlots: options.load, model: options.loadModel.trim(), backfill: true });
    const code = await (command.length > 0 ? runAround(simulator, command) : runAlone(simulator, options));
    keep();
    return code;
  } finally {
    await simulator.close();
  }
}

function load<T>(file: string | undefined, schema: z.ZodType<T>, what: string): T | undefined {
  if (file === undefined) return undefined;
  const { data, error } = schema.safeParse(readJsonFile(file));
  if (!error) return data;
  throw new PendraError(
    `${file} isn't ${what}: ${faultyField(error) ?? "the whole"}: ${error.issues[0]?.message}.`,
  );
}

async function runAlone(simulator: Simulator, { json }: Options): Promise<number> {
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  note("Simulating Pendra until Ctrl-C. Set these where you run Pulumi:");
  const exports = Object.entries(simulator.env).map(([name, value]) => `export ${name}=${value}`);
  print(`${json ? asJson(simulator.env) : exports.join("\n")}\n`);
  await stopped;
  return 0;
}

async function runAround(simulator: Simulator, [program = "", ...args]: string[]): Promise<number> {
  const child = spawn(program, args, { env: { ...process.env, ...simulator.env }, stdio: "inherit" });
  // A terminal's Ctrl-C reaches the command itself, which needs the simulator while it winds down.
  process.on("SIGINT", () => undefined).on("SIGTERM", () => child.kill("SIGTERM"));
  const [code, signal] = (await once(child, "exit").catch((error: unknown) => {
    throw couldNot(`run ${program}`, error);
  })) as [number | null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}
