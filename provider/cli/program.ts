import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import type { CommandResult } from "./command";
import { readJsonFile } from "./files";
import { asJson, linesOf, print } from "./terminal/output";

/** A pipeline must be able to tell "there is an orphan" from "I couldn't look". */
export const EXIT = { ok: 0, finding: 1, error: 2 } as const;

const FOOTER = `
The key comes from PENDRA_API_KEY, and the API's address from PENDRA_BASE_URL.
Exit codes: 0 all is well; 1 something needs a person, such as an orphan or a cost over its limit; 2 the command couldn't run.`;

export function createProgram(): Command {
  const { version } = readJsonFile(join(__dirname, "../../package.json")) as { version: string };
  const program = new Command("pulumi-pendra")
    .description("Find, stop and account for GPUs rented from Pendra.")
    .version(version)
    .exitOverride()
    .configureOutput({ writeOut: print })
    .enablePositionalOptions()
    .showHelpAfterError("Add --help for the options.")
    .addHelpText("afterAll", FOOTER);
  const plainCommand = (name: string, description: string): Command =>
    program.command(name).description(description).action(runCommand);
  const command = (name: string, description: string): Command =>
    plainCommand(name, description).option("--json", "print JSON");
  const stopping = (name: string, description: string): Command =>
    command(name, description).option("-y, --yes", "don't ask first");

  withStacks(command("status", "show each live GPU: whose it is, its health, its price and its last use"));

  const metrics = withStacks(plainCommand("metrics", "print what status knows, once, in Prometheus' format"));
  metrics.option("--output <file>", "replace this file in one step, as a textfile collector needs", fileName);

  command("cost", "show what a change does to the bill")
    .argument("[file]", "the output of `pulumi preview --json` (default: run it)")
    .option("--stack <name>", "the stack (default: the file's, or else the current stack)", stackName)
    .option("--state <file>", "a file from `pulumi stack export`, to read in place of the stack", fileName)
    .addOption(new Option("--all", "preview each stack of this project").conflicts(["stack", "state"]))
    .option("--max-increase <pounds>", "exit with 1 if it could add more a month", numberFrom(0, 1e9))
    .addOption(new Option("--markdown", "print a comment for a pull request").conflicts("json"));

  withStacks(command("orphans", "list live rentals that are in none of the given stacks; it stops nothing"));

  const stop = withStacks(stopping("stop", "stop GPUs at once, with no drain or lock"));
  stop.argument("<gpu...>", "a resource's or a worker's name, or a rental's id");

  stopping("recover", "stop the rentals that a killed run lost, and clear their pending creates")
    .option("--stack <name>", "the stack (default: the current stack)", stackName)
    .addOption(allStacks());

  withStacks(stopping("reap", "drain and stop the GPUs whose expireAfter or expireWhenIdle has run out"));

  withStacks(command("report", "list every known rental with its stack, cost, requests and audit record"))
    .option("--days <days>", "the period in which to count each worker's requests", numberFrom(1, 365), 30)
    .option("--ledger <file>", "a JSON Lines file to merge this into, and to report from as well", fileName)
    .addOption(
      new Option("--month <yyyy-mm>", "report one month, by stack").argParser(month).conflicts("days"),
    )
    .option(
      "--require <path=value>",
      "exit with 1 unless each request ran in this placement; repeatable",
      pairs,
    )
    .addOption(new Option("--csv", "print CSV").conflicts("json"));

  command("doctor", "check the engine, the key and the API's replies; it only reads");

  command("simulate", "run a simulator of Pendra, alone or around a command: simulate -- pulumi preview")
    .argument("[command...]", "a command to run against it, whose exit code is passed on")
    .passThroughOptions()
    .option("--speed <times>", "how many times faster than real life", numberFrom(0.1, 100_000), 60)
    .option("--port <port>", "the port on 127.0.0.1 (default: that of the last run)", numberFrom(0, 65_535))
    .option("--catalogue <file>", "a saved reply of GET /compute/catalogue", fileName)
    .option("--models <file>", "a saved reply of GET /compute/models", fileName)
    .option("--load <slots>", "play requests that keep this many slots busy", numberFrom(0, 2000))
    .option("--load-model <id>", "the model that those requests ask for", "qwen3.5:4b")
    .option("--offline <worker>", "take the worker with this name offline, to rehearse a dead GPU")
    .option("--save <file>", "where rentals are kept between runs", fileName, ".pendra-simulator.json")
    .option("--no-save", "start empty, and keep nothing");

  const save = command(
    "save-catalogue",
    "save Pendra's GPUs, prices and models as the files that simulate takes",
  );
  save.argument("[folder]", "where to write catalogue.json and models.json", "pendra");

  return program;
}

/** A command is the `run` of its file in commands/, which is loaded only now, so that the others cost nothing. */
async function runCommand(this: Command, ...args: unknown[]): Promise<void> {
  type Module = { run(...args: unknown[]): Promise<CommandResult | number> };
  const { run } = (await import(join(__dirname, "commands", this.name()))) as Module;
  const result = await run(...args);
  if (typeof result === "number") return void (process.exitCode ||= result);
  process.exitCode = result.needsPerson ? EXIT.finding : EXIT.ok;
  const shown = this.opts().json ? asJson(result.json) : result.text();
  const text = Array.isArray(shown) ? linesOf(shown) : shown.trimEnd();
  if (text) print(`${text}\n`);
}

function withStacks(command: Command): Command {
  return command
    .option("--stack <name>", "a stack to read; repeatable (default: the current stack)", collect(stackName))
    .option("--state <file>", "a file from `pulumi stack export`; repeatable", collect(fileName))
    .addOption(allStacks());
}

const allStacks = (): Option =>
  new Option("--all", "each stack of the backend, in every project").conflicts("stack");

function collect<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

/** Parses an option's value. `read` gives undefined or false for text that isn't `what`. */
function parser<T>(what: string, read: (text: string) => T | false | undefined): (text: string) => T {
  return (text) => {
    // An unset variable in a script must not come to mean the default.
    const value = text.trim() !== "" && read(text);
    if (value === false || value === undefined) throw new InvalidArgumentError(`Give ${what}.`);
    return value;
  };
}

const stackName = parser("a stack's name", (text) => text.trim());
const fileName = parser("a file's name", (text) => text);
const month = parser(
  "a year and a month, such as 2026-09",
  (text) => /^\d{4}-(0[1-9]|1[0-2])$/.exec(text.trim())?.[0],
);
const pairs = collect(
  parser("a path of the audit record and its value, such as operator.domicile=GB", (text) =>
    /^\s*([^=\s][^=]*?)\s*=\s*(\S.*?)\s*$/.exec(text)?.slice(1),
  ),
);

function numberFrom(least: number, most: number): (text: string) => number {
  return parser(
    `a number from ${least} to ${most}`,
    (text) => Number(text) >= least && Number(text) <= most && Number(text),
  );
}
