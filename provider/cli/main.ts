#!/usr/bin/env node
import { CommanderError } from "commander";
import { PendraError } from "../base/errors";
import { couldNot } from "./files";
import { createProgram, EXIT } from "./program";

function fail(error: unknown): void {
  // The parser has already printed its help or its complaint.
  if (error instanceof CommanderError && error.exitCode === 0) return;
  if (!(error instanceof CommanderError))
    console.error(error instanceof PendraError ? `error: ${error.message}` : error);
  process.exitCode = EXIT.error;
}

// A reader such as `head` may leave when it has enough.
process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
  if (code !== "EPIPE") fail(couldNot("write the output", message));
});
createProgram().parseAsync().catch(fail);
