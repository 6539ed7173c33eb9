import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import type { CostOptions } from "./commands/cost";
import type { DoctorOptions } from "./commands/doctor";
import type { OrphansOptions } from "./commands/orphans";
import type { ReapOptions } from "./commands/reap";
import type { RecoverOptions } from "./commands/recover";
import type { ReportOptions } from "./commands/report";
import type { SaveCatalogueOptions } from "./commands/save-catalogue";
import type { SimulateOptions } from "./commands/simulate";
import type { StatusOptions } from "./commands/status";
import type { StopOptions } from "./commands/stop";

const FOOTER = `
The key comes from PENDRA_API_KEY, and the API's address from PENDRA_BASE_URL.
Exit codes: 0 all is well; 1 something needs a person, such as an orphan or a cost over its limit; 2 the command couldn't run.`;

/** Each command is loaded when it runs, so that --help is quick. */
export function createProgram(): Command {
  const { version } = JSON.parse(readFileSync(join(__dirname, "../../package.json"), "utf8")) as {
    version: string;
  };
  const program = new Command("pulumi-pendra")
    .description("Find, stop and account for GPUs rented from Pendra.")
    .version(version)
    .exitOverride()
    .enablePositionalOptions()
    .showHelpAfterError("Add --help for the options.")
    .addHelpText("afterAll", FOOTER);

  withStacks(program.command("status"))
    .description("show each live GPU: whose it is, its health, its price and when it was last used")
    .option("--json", "print JSON")
    .action(async (options: StatusOptions) =>
      exitWith(await (await import("./commands/status")).status(options)),
    );

  program
    .command("cost")
    .description("show what a change does to the bill")
    .argument("[file]", "the output of `pulumi preview --json` (default: run it)")
    .option("--stack <name>", "the stack (default: the file's, or else the current stack)", stackName)
    .option("--state <file>", "a file from `pulumi stack export`, to read in place of the stack", fileName)
    .addOption(new Option("--all", "preview each stack of this project").conflicts(["stack", "state"]))
    .option(
      "--max-increase <pounds>",
      "exit with 1 if the change could add more than this a month",
      numberFrom(0, 1e9),
    )
    .option("--json", "print JSON")
    .addOption(new Option("--markdown", "print a comment for a pull request").conflicts("json"))
    .action(async (file: string | undefined, options: CostOptions) =>
      exitWith(await (await import("./commands/cost")).cost(file, options)),
    );

  withStacks(program.command("orphans"))
    .description("list live rentals that are in none of the given stacks; it stops nothing")
    .option("--json", "print JSON")
    .action(async (options: OrphansOptions) =>
      exitWith(await (await import("./commands/orphans")).orphans(options)),
    );

  program
    .command("stop")
    .description("stop rentals at once, with no drain; it needs no state or lock")
    .argument("<id...>", "the rentals' ids")
    .option("-y, --yes", "don't ask first")
    .option("--json", "print JSON")
    .action(async (ids: string[], options: StopOptions) =>
      exitWith(await (await import("./commands/stop")).stop(ids, options)),
    );

  program
    .command("recover")
    .description("stop the rentals that a killed run lost, and clear their pending creates")
    .option("--stack <name>", "the stack (default: the current stack)", stackName)
    .addOption(allStacks())
    .option("-y, --yes", "don't ask first")
    .option("--json", "print JSON")
    .action(async (options: RecoverOptions) =>
      exitWith(await (await import("./commands/recover")).recover(options)),
    );

  withStacks(program.command("reap"))
    .description("drain and stop the GPUs whose expireAfter or expireWhenIdle has run out")
    .option("-y, --yes", "don't ask first")
    .option("--json", "print JSON")
    .action(async (options: ReapOptions) => exitWith(await (await import("./commands/reap")).reap(options)));

  withStacks(program.command("report"))
    .description(
      "list every known rental with its stack, cost this month and audit record, and who served requests",
    )
    .option("--days <days>", "the period in which to count each worker's requests", numberFrom(1, 365), 30)
    .option("--ledger <file>", "a JSON Lines file to merge this into, and to report from as well", fileName)
    .addOption(
      new Option("--month <yyyy-mm>", "report one month, with subtotals by stack")
        .argParser(month)
        .conflicts("days"),
    )
    .option("--json", "print JSON")
    .addOption(new Option("--csv", "print CSV").conflicts("json"))
    .action(async (options: ReportOptions) =>
      exitWith(await (await import("./commands/report")).report(options)),
    );

  program
    .command("doctor")
    .description("check the engine, the key and the API's replies; it only reads")
    .option("--json", "print JSON")
    .action(async (options: DoctorOptions) =>
      exitWith(await (await import("./commands/doctor")).doctor(options)),
    );

  program
    .command("simulate")
    .description("run a simulator of Pendra, alone or around a command: simulate -- pulumi preview")
    .argument("[command...]", "a command to run against it, whose exit code is passed on")
    .passThroughOptions()
    .option("--speed <times>", "how many times faster than real life", numberFrom(0.1, 100_000), 60)
    .option("--port <port>", "the port on 127.0.0.1 (default: any free one)", numberFrom(0, 65_535))
    .option("--catalogue <file>", "a saved reply of GET /compute/catalogue")
    .option("--models <file>", "a saved reply of GET /compute/models")
    .option("--save <file>", "where simulated rentals are kept between runs", ".pendra-simulator.json")
    .option("--no-save", "start empty, and keep nothing")
    .option("--json", "when run alone, print the settings as JSON")
    .action(async (command: string[], options: SimulateOptions) =>
      exitWith(await (await import("./commands/simulate")).simulate(command, options)),
    );

  program
    .command("save-catalogue")
    .description("save Pendra's GPUs, prices and models as the files that simulate takes")
    .argument("[folder]", "where to write catalogue.json and models.json", "pendra")
    .option("--json", "print the files' paths as JSON")
    .action(async (folder: string, options: SaveCatalogueOptions) =>
      exitWith(await (await import("./commands/save-catalogue")).saveCatalogue(folder, options)),
    );

  return program;
}

function withStacks(command: Command): Command {
  const collect =
    (parse: (text: string) => string) =>
    (text: string, earlier: string[] = []): string[] => [...earlier, parse(text)];
  return command
    .option(
      "--stack <name>",
      "a stack to read with `pulumi stack export`; repeatable (default: the current stack)",
      collect(stackName),
    )
    .option("--state <file>", "a file from `pulumi stack export`; repeatable", collect(fileName))
    .addOption(allStacks());
}

function allStacks(): Option {
  return new Option("--all", "each stack of the backend, in every project").conflicts("stack");
}

function month(text: string): string {
  if (/^\d{4}-(0[1-9]|1[0-2])$/.test(text.trim())) return text.trim();
  throw new InvalidArgumentError("Give a year and a month, such as 2026-09.");
}

/** An unset variable in a script must not come to mean the current stack. */
function stackName(text: string): string {
  if (text.trim() !== "") return text.trim();
  throw new InvalidArgumentError("Give a stack's name.");
}

function fileName(text: string): string {
  if (text.trim() !== "") return text;
  throw new InvalidArgumentError("Give a file's name.");
}

function numberFrom(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (text.trim() !== "" && value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Give a number from ${least} to ${most}.`);
  };
}

function exitWith(code: number): void {
  process.exitCode = code;
}
